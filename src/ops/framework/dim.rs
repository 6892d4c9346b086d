//! Symbolic dims: sizes and shape elements that may be unknown until run time.

use std::fmt;
use std::ops::{Add, Mul, Sub};
use std::sync::Arc;

use super::polynomial::{Atom, Polynomial};
use crate::tensor::List;

/// A size, or an element of a shape tensor. Arithmetic never fails: a result that overflows or grows too complex is
/// `Unknown`.
#[derive(Clone, Debug)]
pub enum Dim {
    Fixed(i64),
    Symbolic(Arc<Polynomial>),
    /// Unequal to every dim, including itself.
    Unknown,
}

pub type Dims = List<Dim>;

pub fn dims_of(sizes: &[usize]) -> Dims {
    sizes.iter().map(|&size| Dim::from(size)).collect()
}

/// The number of elements in a tensor with these dims.
pub fn product(dims: &[Dim]) -> Dim {
    dims.iter().fold(Dim::Fixed(1), |product, dim| product * dim)
}

/// Two dims are equal only if they are provably equal in every run.
impl PartialEq for Dim {
    fn eq(&self, other: &Dim) -> bool {
        match (self, other) {
            (Dim::Fixed(a), Dim::Fixed(b)) => a == b,
            (Dim::Symbolic(a), Dim::Symbolic(b)) => a == b,
            _ => false,
        }
    }
}

impl Dim {
    /// A new symbol, which is equal only to itself.
    pub fn fresh() -> Dim {
        Polynomial::of(Atom::fresh()).into()
    }

    pub fn fixed(&self) -> Option<i64> {
        if let Dim::Fixed(value) = self { Some(*value) } else { None }
    }

    /// Approximate bytes of memory used, not counting a polynomial that is shared.
    pub fn memory(&self) -> usize {
        const PART_BYTES: usize = 192;

        match self {
            Dim::Symbolic(own) if Arc::strong_count(own) == 1 => size_of::<Dim>() + own.parts() * PART_BYTES,
            _ => size_of::<Dim>(),
        }
    }

    /// Whether the dim is known to be `value`.
    pub fn is(&self, value: i64) -> bool {
        self.fixed() == Some(value)
    }

    /// Whether both dims are fixed and unequal. Shape checks use this, so that they pass until a mismatch is certain.
    pub fn differs(&self, other: impl Into<Dim>) -> bool {
        self.fixed().zip(other.into().fixed()).is_some_and(|(a, b)| a != b)
    }

    pub fn is_never_negative(&self) -> bool {
        match self {
            Dim::Fixed(value) => *value >= 0,
            Dim::Symbolic(polynomial) => polynomial.is_never_negative(),
            Dim::Unknown => false,
        }
    }

    fn polynomial(&self) -> Option<Arc<Polynomial>> {
        match self {
            Dim::Fixed(value) => Some(Polynomial::constant(*value).into()),
            Dim::Symbolic(polynomial) => Some(polynomial.clone()),
            Dim::Unknown => None,
        }
    }

    fn combine(
        &self,
        other: &Dim,
        fixed: fn(i64, i64) -> Option<i64>,
        symbolic: fn(&Polynomial, &Polynomial) -> Option<Polynomial>,
    ) -> Dim {
        match (self, other) {
            (Dim::Fixed(a), Dim::Fixed(b)) => fixed(*a, *b).map_or(Dim::Unknown, Dim::Fixed),
            _ => self.polynomial().zip(other.polynomial()).and_then(|(a, b)| symbolic(&a, &b)).into(),
        }
    }

    /// Divides by a positive number, rounding down.
    pub fn div_floor(&self, divisor: i64) -> Dim {
        match self {
            Dim::Fixed(value) => Dim::Fixed(value.div_euclid(divisor)),
            _ => self.polynomial().and_then(|polynomial| polynomial.div_floor(divisor)).into(),
        }
    }

    /// Divides by a positive number, rounding up.
    pub fn div_ceil(&self, divisor: i64) -> Dim {
        (self - 1).div_floor(divisor) + 1
    }

    /// Divides exactly. The result is unknown unless there is provably no remainder.
    pub fn div_exact(&self, divisor: &Dim) -> Dim {
        self.combine(divisor, |a, b| (a.checked_rem(b)? == 0).then(|| a / b), Polynomial::div_exact)
    }

    pub fn at_least_zero(&self) -> Dim {
        match self {
            Dim::Fixed(value) => Dim::Fixed((*value).max(0)),
            _ if self.is_never_negative() => self.clone(),
            _ => self.polynomial().and_then(|inner| Polynomial::of(Atom::AtLeastZero(inner))).into(),
        }
    }

    pub fn min(&self, other: &Dim) -> Dim {
        match (self, other) {
            (Dim::Fixed(a), Dim::Fixed(b)) => Dim::Fixed(*a.min(b)),
            _ if (other - self).is_never_negative() => self.clone(),
            _ if (self - other).is_never_negative() => other.clone(),
            _ if self.is_never_negative() && other.is_never_negative() => self.combine(
                other,
                |_, _| None,
                |a, b| Polynomial::of(Atom::Min(a.min(b).clone().into(), a.max(b).clone().into())),
            ),
            _ => Dim::Unknown,
        }
    }

    /// Merges two dims that must be equal at run time, keeping the more specific. Returns `None` if they cannot be
    /// equal.
    pub fn unify(&self, other: &Dim) -> Option<Dim> {
        match (self, other) {
            _ if self.differs(other) => None,
            (Dim::Unknown, _) | (_, Dim::Fixed(_)) => Some(other.clone()),
            _ => Some(self.clone()),
        }
    }

    /// The dim that the two broadcast to, or `None` if they are incompatible.
    pub fn broadcast(&self, other: &Dim) -> Option<Dim> {
        fn members(dim: &Polynomial) -> &[Polynomial] {
            if let Some(Atom::Broadcast(members)) = dim.as_atom() { members } else { std::slice::from_ref(dim) }
        }
        match (self, other) {
            (Dim::Fixed(1), dim) | (dim, Dim::Fixed(1)) => Some(dim.clone()),
            (Dim::Fixed(_), _) | (_, Dim::Fixed(_)) => self.unify(other),
            _ if self == other => Some(self.clone()),
            _ => Some(self.combine(
                other,
                |_, _| None,
                |a, b| {
                    let mut all = [members(a), members(b)].concat();
                    all.sort();
                    all.dedup();
                    Polynomial::of(Atom::Broadcast(all.into()))
                },
            )),
        }
    }
}

impl From<Option<Polynomial>> for Dim {
    fn from(polynomial: Option<Polynomial>) -> Dim {
        let Some(polynomial) = polynomial else { return Dim::Unknown };
        polynomial.as_constant().map_or_else(|| Dim::Symbolic(polynomial.into()), Dim::Fixed)
    }
}

impl From<i64> for Dim {
    fn from(value: i64) -> Dim {
        Dim::Fixed(value)
    }
}

impl From<i32> for Dim {
    fn from(value: i32) -> Dim {
        Dim::Fixed(value.into())
    }
}

impl From<usize> for Dim {
    fn from(value: usize) -> Dim {
        i64::try_from(value).map_or(Dim::Unknown, Dim::Fixed)
    }
}

impl From<&Dim> for Dim {
    fn from(dim: &Dim) -> Dim {
        dim.clone()
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $fixed:ident $symbolic:expr;)*) => {$(
        impl<T: Into<Dim>> $trait<T> for &Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                self.combine(&other.into(), i64::$fixed, $symbolic)
            }
        }

        impl<T: Into<Dim>> $trait<T> for Dim {
            type Output = Dim;

            fn $method(self, other: T) -> Dim {
                (&self).$method(other)
            }
        }
    )*};
}

arithmetic! {
    Add add checked_add Polynomial::checked_add;
    Sub sub checked_sub |a, b| a.checked_add(&b.checked_mul(&Polynomial::constant(-1))?);
    Mul mul checked_mul Polynomial::checked_mul;
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Dim::Fixed(value) = self { write!(f, "{value}") } else { f.write_str("?") }
    }
}

/// Formats dims for an error message, such as `[2, ?, 3]`.
pub struct DisplayDims<'a>(pub &'a [Dim]);

impl fmt::Display for DisplayDims<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.0.iter().map(Dim::to_string).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_expressions_are_equal_however_they_were_made() {
        let (batch, length) = (Dim::fresh(), Dim::fresh());
        assert_eq!((&batch * &length * 384).div_exact(&(&batch * 12 * 32)), length);
        assert_eq!((&length + 3) * 2 - &length - 6, length);
        assert_eq!((&length * 4 + 3).div_floor(2), &length * 2 + 1);
        assert_eq!((&length + 1).div_floor(2), length.div_ceil(2));
        let both = batch.broadcast(&length).unwrap();
        assert_eq!(length.broadcast(&both).unwrap(), both);
        assert_eq!((&length + 1).min(&length), length);
    }

    #[test]
    fn dims_that_may_differ_are_not_equal() {
        let length = Dim::fresh();
        assert_ne!(length, Dim::fresh());
        assert_ne!(length.div_floor(2) * 2, length);
        assert_ne!(length.min(&Dim::Fixed(512)), length);
        assert_ne!(Dim::Unknown, Dim::Unknown);
    }

    #[test]
    fn overflow_and_runaway_growth_give_unknown() {
        assert!(matches!(Dim::Fixed(i64::MAX) + 1, Dim::Unknown));
        let squared = (0..64).fold(Dim::fresh() + Dim::fresh(), |dim, _| &dim * &dim);
        assert!(matches!(squared, Dim::Unknown));
    }
}
