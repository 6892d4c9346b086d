//! Operators that tract runs, as models of one node.
//!
//! Each keeps its rule here, and admits only attributes that the differential tests show tract to
//! honour. Its memory is counted before tract sees it.

mod compiled;

pub use compiled::*;

use super::prelude::*;
use crate::onnx::export::Export;

/// The opset in which tract is given the nodes.
const OPSET: i64 = 17;

pub const SCHEMAS: &[Schema] = &[
    Schema::native("ComplexFourier", 1, |s| {
        bridged("DFT", Attributes::default().with("axis", -2).with("inverse", s.need::<bool>("inverse")?), 2, Some(2))
    })
    .within(PRIVATE)
    .bridged(),
    Schema::expanded("Hardmax", 1, hardmax).bridged(),
    Schema::native("RowHardmax", 1, |_| bridged("Hardmax", Attributes::default().with("axis", 1), 2, None))
        .within(PRIVATE)
        .bridged(),
    Schema::native("LRN", 1, lrn).of(Types::F32.and(Types::HALVES)).bridged(),
];

fn lrn(settings: &Settings) -> Built {
    let mut attributes = Attributes::default().with("size", settings.positive("size", None)?);
    for (name, default) in [("alpha", 1e-4f32), ("beta", 0.75), ("bias", 1.0)] {
        attributes = attributes.with(name, settings.or(name, default)?);
    }
    bridged("LRN", attributes, 3, None)
}

fn hardmax<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let of_rows = |x: Wire<'a>, axis: i64| call!(RowHardmax(call!(Flatten(x), axis = axis))).reshape_to(&[x.shape()]);
    let (x, axis) = (e.input(0), e.or("axis", if e.opset < 13 { 1 } else { -1 })?);
    if e.opset < 13 || axis == -1 {
        return of_rows(x, axis).done();
    }
    let mut order: Vec<i64> = (0..x.rank()? as i64).collect();
    order.swap(axis_within(axis, x.rank()?)?, x.rank()? - 1);
    of_rows(x.transpose(order.clone()), -1).transpose(order).done()
}

/// A standard operator with one input, of at least `least_rank` dims, and an output like it.
struct Bridged {
    op_type: &'static str,
    attributes: Attributes,
    least_rank: usize,
    /// How many of the last axes it works on; `None` for all but the first. The others are a batch.
    own_axes: Option<usize>,
    plans: Plans,
}

fn bridged(op_type: &'static str, attributes: Attributes, least_rank: usize, own_axes: Option<usize>) -> Built {
    built(Bridged { op_type, attributes, least_rank, own_axes, plans: Plans::default() })
}

impl Bridged {
    fn compile(&self, input: TensorRef) -> Result<Compiled> {
        let mut model = Export::default();
        model.input(0, input.dtype, input.dims);
        model.node(self.op_type, self.op_type, &self.attributes, &[Some(0)], &[1])?;
        model.output(1);
        Compiled::new(&model.encode(OPSET))
    }
}

impl Operator for Bridged {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        ensure!(
            inputs.dims(0)?.len() >= self.least_rank,
            ShapeMismatch,
            "its input must have at least {} dims",
            self.least_rank
        );
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        /// tract's copy of the input, its output, and room for its own work.
        const COPIES: usize = 4;
        /// The bytes of a batch that tract is given at once, about. Only between them can a run be stopped.
        const PIECE: usize = 256 << 10;
        let (TensorRef { dtype, dims, .. }, input) = (cx.input(0), cx.input(0).stored::<u8>());
        let item = &dims[self.own_axes.map_or(1, |own| dims.len() - own)..];
        let item_bytes = dtype.bytes_for(item.iter().product());
        let piece_bytes = PIECE.next_multiple_of(item_bytes).min(input.len());
        // tract aborts where the system refuses memory, so the system is asked first.
        cx.budget().reserve(piece_bytes.saturating_mul(COPIES))?;
        for (from, to) in input.chunks(piece_bytes).zip(cx.output(0)?.stored::<u8>().chunks_mut(piece_bytes)) {
            let dims = &[&[from.len() / item_bytes], item].concat();
            let piece = TensorRef { dtype, dims, data: crate::tensor::Data::Bytes(from) };
            let plan = self.plans.get(shapes_of(&[piece]), |_| self.compile(piece))?;
            let results = plan.run(&[piece], &[dtype], cx.resources)?;
            to.copy_from_slice(results[0].dense().stored());
        }
        Ok(())
    }
}
