//! `Einsum`, decomposed into a MatMul for each pair of operands.

use super::equation::{Equation, Label};
use crate::ops::layout::expect;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::decomposed("Einsum", 12, einsum).types(Types::NUMBERS).inputs(1, MANY)];

fn einsum<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let operands: Vec<_> = node.inputs.iter().flatten().copied().collect();
    let Equation { inputs, output } = Equation::read(&node.required::<String>("equation")?, &operands)?;
    let terms = operands.into_iter().zip(inputs).map(|(wire, labels)| Term::new(wire, labels));
    let mut rest = terms.collect::<Result<Vec<_>>>()?;
    let mut result = rest.remove(0);
    while !rest.is_empty() {
        // Outer products are postponed, since they can be far larger than the result.
        let shares_a_label = |term: &Term| term.labels.iter().any(|label| result.labels.contains(label));
        let next = rest.remove(rest.iter().position(shares_a_label).unwrap_or(0));
        let needed: Vec<_> = rest.iter().flat_map(|term| &term.labels).chain(&output).copied().collect();
        result = result.contract(next, &needed)?;
    }
    result.summed_to(&output).arranged(&output).done()
}

/// Splits `labels` into the ones that are in `others`, and the rest.
fn partition(labels: &[Label], others: &[Label]) -> (Vec<Label>, Vec<Label>) {
    labels.iter().partition(|label| others.contains(label))
}

/// A tensor with a different label for each axis.
struct Term<'a> {
    wire: Wire<'a>,
    labels: Vec<Label>,
}

impl<'a> Term<'a> {
    /// Takes the diagonal wherever a label is repeated.
    fn new(mut wire: Wire<'a>, mut labels: Vec<Label>) -> Result<Self> {
        if wire.fact().rank().is_none() {
            // Makes the rank known to shape inference, and checks it in each run.
            wire = if labels.is_empty() {
                wire.reshape([])
            } else {
                wire.transpose(Vec::from_iter(0..labels.len() as i64))
            };
        }
        let earlier = |labels: &[Label], axis: usize| labels[..axis].iter().position(|&label| label == labels[axis]);
        while let Some(pair) = (0..labels.len()).find_map(|axis| Some([earlier(&labels, axis)?, axis])) {
            let order: Vec<_> = (0..labels.len()).filter(|axis| !pair.contains(axis)).chain(pair).collect();
            let moved = wire.transpose(Vec::from_iter(order.iter().map(|&axis| axis as i64)));
            let (batch, side) = (call!(Shape(moved), end = -2), moved.dim(-2));
            let square = expect(moved, "the operand of a diagonal", &[batch, side, side]);
            wire = call!(Slice(square.reshape_to(&[batch, side * side]), [0], [i64::MAX], [-1], side + 1.0));
            labels = order[..order.len() - 1].iter().map(|&axis| labels[axis]).collect();
        }
        Ok(Term { wire, labels })
    }

    fn axis(&self, label: Label) -> Option<i64> {
        self.labels.iter().position(|&own| own == label).map(|axis| axis as i64)
    }

    fn axes(&self, labels: &[Label]) -> Vec<i64> {
        labels.iter().filter_map(|&label| self.axis(label)).collect()
    }

    fn dims(&self, labels: &[Label]) -> Wire<'a> {
        call!(Gather(self.wire.shape(), self.axes(labels)))
    }

    /// Sums over every axis whose label is not needed.
    fn summed_to(self, needed: &[Label]) -> Self {
        let (labels, summed) = partition(&self.labels, needed);
        if summed.is_empty() {
            return self;
        }
        Term { wire: call!(ReduceSum(self.wire, self.axes(&summed)), keepdims = false), labels }
    }

    /// Transposes the axes to the order of `labels`, and inserts a dim of 1 for each missing label.
    fn arranged(&self, labels: &[Label]) -> Wire<'a> {
        let order = self.axes(labels);
        let wire = if order.is_sorted() { self.wire } else { self.wire.transpose(order) };
        let missing = (0..).zip(labels).filter(|&(_, &label)| self.axis(label).is_none());
        let missing: Vec<i64> = missing.map(|(axis, _)| axis).collect();
        if missing.is_empty() { wire } else { wire.unsqueeze(missing) }
    }

    /// Expands each `shared` axis whose dim may be 1 to the dim that `other` has.
    fn broadcast_to(mut self, other: &Term<'a>, shared: &[Label]) -> Result<Self> {
        for (own_axis, other_axis) in self.axes(shared).into_iter().zip(other.axes(shared)) {
            let (own, wanted) = (self.wire.known_dim(own_axis), other.wire.known_dim(other_axis));
            ensure!(
                own.broadcast(&wanted).is_some(),
                ShapeMismatch,
                "it sums over dims of {own} and {wanted} together"
            );
            if own != wanted && !own.differs(1) && !wanted.is(1) {
                let ones = self.wire.body.list(&vec![1i64; self.labels.len() - 1 - own_axis as usize]);
                self.wire = call!(Expand(self.wire, self.wire.body.concat(&[other.wire.dim(other_axis), ones], 0)));
            }
        }
        Ok(self)
    }

    /// Reshapes to a batch of matrices, merging the axes of `rows` into M and those of `columns` into N.
    fn matrices(&self, batch: &[Label], rows: &[Label], columns: &[Label]) -> Wire<'a> {
        let count = |labels: &[Label]| {
            let dims = self.axes(labels).into_iter().map(|axis| self.wire.dim(axis));
            dims.reduce(|product, dim| product * dim).unwrap_or_else(|| self.wire.body.list(&[1i64]))
        };
        self.arranged(&[batch, rows, columns].concat()).reshape_to(&[self.dims(batch), count(rows), count(columns)])
    }

    /// Multiplies two terms, and sums over every label that is not needed.
    fn contract(self, other: Self, needed: &[Label]) -> Result<Self> {
        let a = self.summed_to(&[needed, &other.labels].concat());
        let b = other.summed_to(&[needed, &a.labels].concat());
        let ((shared, rows), (_, columns)) = (partition(&a.labels, &b.labels), partition(&b.labels, &a.labels));
        let (batch, contracted) = partition(&shared, needed);
        let labels = [&batch[..], &rows, &columns].concat();
        if contracted.is_empty() {
            return Ok(Term { wire: a.arranged(&labels) * b.arranged(&labels), labels });
        }
        let a = a.broadcast_to(&b, &contracted)?;
        let b = b.broadcast_to(&a, &contracted)?;
        let product = call!(MatMul(a.matrices(&batch, &rows, &contracted), b.matrices(&batch, &contracted, &columns)));
        Ok(Term {
            wire: product.reshape_to(&[call!(Shape(product), end = -2), a.dims(&rows), b.dims(&columns)]),
            labels,
        })
    }
}
