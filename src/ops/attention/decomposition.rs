//! The decomposition that all attention operators share: one `Sdpa` node, or else MatMul, Softmax and MatMul.

use cameo_kernels::attention::Undefined;

use super::heads::{HeadLayout, Heads, arange};
use super::sdpa::Sdpa;
use crate::ops::layout::{ANY, expect};
use crate::ops::prelude::*;

/// The fields are the inputs and attributes of [`Sdpa`](super::sdpa).
pub struct Attention<'a> {
    pub queries: Heads<'a>,
    pub keys: Heads<'a>,
    pub values: Heads<'a>,
    pub mask: Option<Wire<'a>>,
    pub first: Option<Wire<'a>>,
    pub end: Option<Wire<'a>>,
    pub sinks: Option<Wire<'a>>,
    pub scale: Option<f32>,
    pub softcap: f32,
}

/// The scores after each step, as `[batch, heads, queries, keys]`.
pub struct Scores<'a> {
    pub scaled: Wire<'a>,
    pub capped: Wire<'a>,
    pub masked: Wire<'a>,
    pub weights: Wire<'a>,
}

impl<'a> Attention<'a> {
    pub fn new([queries, keys, values]: [Heads<'a>; 3], scale: Option<f32>) -> Self {
        Attention { queries, keys, values, mask: None, first: None, end: None, sinks: None, scale, softcap: 0.0 }
    }

    /// The index of each query, shaped like `first` and `end`.
    pub fn query_indices(&self) -> Wire<'a> {
        arange(self.queries.length()).unsqueeze([1])
    }

    /// Masks the keys from `end` on, in addition to those that are already masked.
    pub fn end_at(&mut self, end: Wire<'a>) {
        self.end = Some(self.end.map_or(end, |other| call!(Min(other, end))));
    }

    /// The output. Its heads are merged into one hidden axis if the queries came that way.
    pub fn output(&self) -> Wire<'a> {
        let Attention { queries, keys, values, .. } = *self;
        if queries.wire.dtype() != DType::F32 {
            return self.output_from(self.scores().weights);
        }
        let sdpa = Sdpa {
            layouts: [queries.layout, keys.layout, values.layout, queries.layout],
            scale: self.scale,
            softcap: self.softcap,
            undefined: Undefined::ZeroIfMasked,
            broadcasts: false,
            heads: None,
            bf16: false,
        };
        let inputs =
            [Some(queries.wire), Some(keys.wire), Some(values.wire), self.mask, self.first, self.end, self.sinks];
        Heads { wire: queries.wire.body.apply(sdpa, &inputs), ..queries }.merged()
    }

    /// Like [`Attention::output`], from explicit attention weights.
    pub fn output_from(&self, weights: Wire<'a>) -> Wire<'a> {
        let wire = call!(MatMul(weights, self.repeat_kv(self.values, "the value")));
        Heads { wire, layout: HeadLayout::Bhsd }.to(self.queries.layout).merged()
    }

    /// Converts keys or values to BHSD, and repeats each KV head for the query heads that share it.
    fn repeat_kv(&self, shared: Heads<'a>, name: &str) -> Wire<'a> {
        let ([batch, heads, ..], [_, kv_heads, length, _]) = (self.queries.dims(), self.keys.dims());
        let [any, single] = [ANY, 1].map(|size| batch.body.list(&[size]));
        let shared = expect(shared.to(HeadLayout::Bhsd).wire, name, &[batch, kv_heads, length, any]);
        let repeats = batch.body.concat(&[heads / call!(Max(kv_heads, single)), single, single], 0);
        call!(Expand(shared.unsqueeze([2]), repeats)).reshape_to(&[batch, heads, length, shared.dim(3)])
    }

    pub fn scaled_scores(&self) -> Wire<'a> {
        let queries = self.queries.to(HeadLayout::Bhsd).wire;
        let scaled = match self.scale {
            Some(scale) => queries * f64::from(scale),
            None => queries / call!(Sqrt(queries.dim(3).cast(queries.dtype()))),
        };
        call!(MatMul(scaled, self.repeat_kv(self.keys, "the key").transpose([0, 1, 3, 2])))
    }

    pub fn scores(&self) -> Scores<'a> {
        let (scaled, softcap) = (self.scaled_scores(), f64::from(self.softcap));
        let capped = if softcap == 0.0 { scaled } else { call!(Tanh(scaled / softcap)) * softcap };
        let keys = arange(self.keys.length());
        let masked_out = scaled.like(f64::NEG_INFINITY);
        let outside =
            [self.first.map(|first| call!(Less(keys, first))), self.end.map(|end| call!(LessOrEqual(end, keys)))];
        let mask = outside.into_iter().flatten().fold(self.mask, |mask, outside| {
            Some(call!(Where(outside, masked_out, mask.unwrap_or_else(|| scaled.like(0.0)))))
        });
        let masked = expect(capped.plus(mask), "the sum of the scores and the mask", &[scaled.shape()]);
        let weights = match self.sinks {
            Some(sinks) => {
                let column = call!(Expand(sinks.unsqueeze([1, 2]), call!(ReduceMax(masked, [3])).shape()));
                call!(Softmax(keys.body.concat(&[masked, column], 3))).slice(3, [0], [-1])
            }
            None => call!(Softmax(masked)),
        };
        let weights =
            mask.map_or(weights, |mask| call!(Where(call!(Equal(mask, masked_out)), scaled.like(0.0), weights)));
        Scores { scaled, capped, masked, weights }
    }
}

/// Pads the end of an axis of `x` to at least `size`, which is a one-element list.
pub fn pad_to_length<'a>(x: Wire<'a>, axis: i64, size: Wire<'a>, fill: f64) -> Wire<'a> {
    let (zero, missing) = (x.body.list(&[0i64]), size - x.dim(axis));
    if missing.fact().single() == Some(0.0) {
        return x;
    }
    call!(Pad(x, x.body.concat(&[zero, call!(Max(missing, zero))], 0), x.like(fill), [axis]))
}

/// Reshapes a list of one integer per batch item like [`Attention::end`].
pub fn per_batch<'a>(list: Wire<'a>, name: &str, batch: Wire<'a>) -> Wire<'a> {
    expect(list, name, &[batch]).cast(DType::I64).unsqueeze([1, 2, 3])
}
