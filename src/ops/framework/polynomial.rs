//! Polynomials over symbolic dims, kept in a normal form so that equal expressions compare equal.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::limits::MAX_DIM_PARTS;

/// A non-negative integer that the polynomial arithmetic treats as opaque.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Atom {
    Symbol(u64),
    /// Floor division by a positive number.
    Quotient(Arc<Polynomial>, i64),
    Min(Arc<Polynomial>, Arc<Polynomial>),
    AtLeastZero(Arc<Polynomial>),
    /// The result of broadcasting these dims together: the one that is not 1. They are sorted and distinct.
    Broadcast(Arc<[Polynomial]>),
}

impl Atom {
    pub fn fresh() -> Atom {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Atom::Symbol(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    fn parts(&self) -> usize {
        1 + match self {
            Atom::Symbol(_) => 0,
            Atom::Quotient(inner, _) | Atom::AtLeastZero(inner) => inner.parts(),
            Atom::Min(a, b) => a.parts() + b.parts(),
            Atom::Broadcast(members) => members.iter().map(Polynomial::parts).sum(),
        }
    }
}

/// Sorted factors, and a coefficient that is not zero.
type Term = (Vec<Atom>, i64);

/// A sum of terms, sorted by their factors. Operations return `None` on overflow, or if the result exceeds
/// [`MAX_DIM_PARTS`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial(Vec<Term>);

impl Polynomial {
    pub fn constant(value: i64) -> Self {
        Polynomial(if value == 0 { Vec::new() } else { vec![(Vec::new(), value)] })
    }

    pub fn of(atom: Atom) -> Option<Self> {
        Polynomial::normalized(vec![(vec![atom], 1)])
    }

    fn normalized(mut terms: Vec<Term>) -> Option<Self> {
        terms.iter_mut().for_each(|(factors, _)| factors.sort());
        terms.sort();
        let mut merged: Vec<Term> = Vec::new();
        for (factors, coefficient) in terms {
            match merged.last_mut() {
                Some(last) if last.0 == factors => last.1 = last.1.checked_add(coefficient)?,
                _ => merged.push((factors, coefficient)),
            }
        }
        merged.retain(|&(_, coefficient)| coefficient != 0);
        Some(Polynomial(merged)).filter(|polynomial| polynomial.parts() <= MAX_DIM_PARTS)
    }

    /// The size of the expression, which [`MAX_DIM_PARTS`] limits.
    pub fn parts(&self) -> usize {
        self.0.iter().map(|(factors, _)| factors.iter().map(Atom::parts).sum::<usize>().max(1)).sum()
    }

    pub fn as_constant(&self) -> Option<i64> {
        match &self.0[..] {
            [] => Some(0),
            [(factors, value)] if factors.is_empty() => Some(*value),
            _ => None,
        }
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        if let [(factors, 1)] = &self.0[..]
            && let [atom] = &factors[..]
        {
            Some(atom)
        } else {
            None
        }
    }

    pub fn is_never_negative(&self) -> bool {
        self.0.iter().all(|&(_, coefficient)| coefficient > 0)
    }

    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        Polynomial::normalized([&self.0[..], &other.0].concat())
    }

    pub fn checked_mul(&self, other: &Self) -> Option<Self> {
        let pairs = self
            .0
            .iter()
            .flat_map(|a| other.0.iter().map(move |b| Some(([&a.0[..], &b.0].concat(), a.1.checked_mul(b.1)?))));
        Polynomial::normalized(pairs.collect::<Option<_>>()?)
    }

    /// Divides exactly. The divisor must equal `self`, or be a single term that divides every term.
    pub fn div_exact(&self, divisor: &Self) -> Option<Self> {
        if self == divisor {
            return Some(Polynomial::constant(1));
        }
        let [(removed, by)] = &divisor.0[..] else { return None };
        let divide = |(factors, coefficient): &Term| {
            let mut factors = factors.clone();
            for atom in removed {
                factors.remove(factors.iter().position(|factor| factor == atom)?);
            }
            (coefficient.checked_rem(*by)? == 0).then(|| (factors, coefficient / by))
        };
        Polynomial::normalized(self.0.iter().map(divide).collect::<Option<_>>()?)
    }

    /// Divides by a positive number, rounding down.
    pub fn div_floor(&self, divisor: i64) -> Option<Self> {
        let part = |take: fn(i64, i64) -> i64| {
            Polynomial::normalized(
                self.0.iter().map(|(factors, coefficient)| (factors.clone(), take(*coefficient, divisor))).collect(),
            )
        };
        let (whole, rest) = (part(i64::div_euclid)?, part(i64::rem_euclid)?);
        if rest.as_constant().is_some() {
            Some(whole)
        } else {
            whole.checked_add(&Polynomial::of(Atom::Quotient(rest.into(), divisor))?)
        }
    }
}
