//! `ExtendCache`: appends to the KV cache of a `GroupQueryAttention` that is an ordinary tensor.
//!
//! Its inputs are the new rows in BSHD, the end of the new rows for each batch item, the minimum length of the result, and
//! an optional past cache. Its output holds the past rows, the new rows, and then zeros. A cache that is updated
//! in place keeps what it has after the new rows.

use super::heads::{HeadLayout, HeadStrides};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("ExtendCache").types(Types::F32).inputs(3, 4).same_type_inputs(1)];

/// The layout is that of the past cache and of the result. In BSHD, a single sequence grows in place.
#[derive(PartialEq)]
pub struct ExtendCache(pub HeadLayout);

impl ExtendCache {
    pub const PAST: usize = 3;
}

impl Buildable for ExtendCache {
    const OP: PrivateOp = PrivateOp::ExtendCache;
}

impl Operator for ExtendCache {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [batch, _, heads, head_size] = inputs.ranked(0)?;
        inputs.expect_dims(1, &[batch.clone(), 1.into(), 1.into(), 1.into()])?;
        inputs
            .expect_dims(Self::PAST, &self.0.swap([batch.clone(), heads.clone(), Dim::Unknown, head_size.clone()]))?;
        let past =
            if inputs.has(Self::PAST) { self.0.swap(inputs.ranked(Self::PAST)?)[2].clone() } else { Dim::Fixed(0) };
        let capacity = (inputs.count(2)? - &past).at_least_zero() + past;
        // A result that may share the past's memory is not allocated beforehand.
        let capacity = if self.0 == HeadLayout::Bshd { Dim::Unknown } else { capacity };
        output_dims(self.0.swap([batch, heads, capacity, head_size]))
    }

    fn updated_input(&self) -> Option<usize> {
        (self.0 == HeadLayout::Bhsd).then_some(Self::PAST)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let in_place = cx.is_overwritten(Self::PAST).then(|| cx.output(0)).transpose()?;
        let (new, ends, past) = (cx.values::<f32>(0)?, cx.values::<i64>(1)?, cx.optional(Self::PAST));
        let rows @ HeadStrides { heads, length, head_size, .. } = HeadStrides::new(cx.dims(0), HeadLayout::Bshd);
        let past_dims = in_place.as_ref().map(|cache| cache.dims).or(past.map(|past| past.dims));
        let past_length = past_dims.map_or(0, |dims| dims[self.0.sequence_axis()]);
        let capacity = past_length.max(cx.input(2).ints()?[0].max(0) as usize);
        let (max_end, dims) =
            (capacity.min(past_length + length), self.0.swap([ends.len(), heads, capacity, head_size]));
        ensure!(length <= capacity, InvalidValue, "total_sequence_length is less than the {length} new tokens");
        if let Some(end) = ends.iter().find(|end| !(1..=max_end as i64).contains(end)) {
            bail!(InvalidValue, "seqlens_k asks for {end} tokens, and there are {max_end}");
        }
        if self.0 == HeadLayout::Bshd && past.is_some() && ends == [capacity as i64] && capacity == past_length + length
        {
            let extended =
                cx.value(Self::PAST).as_tensor()?.appended([cx.input(0).stored()].into_iter(), &dims, cx.budget())?;
            cx.set(0, extended);
            return Ok(());
        }
        let is_copy = in_place.is_none();
        let output = match in_place {
            Some(cache) => cache,
            None if self.0 == HeadLayout::Bshd => cx.allocate_output(0, DType::F32, &dims)?,
            None => cx.output(0)?,
        };
        // The heads whose rows are interleaved.
        let (past, together) =
            (past.map_or(Ok(&[][..]), TensorRef::values)?, if self.0 == HeadLayout::Bshd { heads } else { 1 });
        let width = together * head_size;
        cx.parallel().for_each_chunk(output.values::<f32>()?, capacity * width, &|start, cache| {
            let index = start / cache.len();
            let (batch, head) = (index * together / heads, index * together % heads);
            let (kept, rest) = cache.split_at_mut((ends[batch] as usize).saturating_sub(length) * width);
            let (added, unused) = rest.split_at_mut(length * width);
            for (row, to) in added.chunks_mut(width).enumerate() {
                to.copy_from_slice(&new[rows.start(batch, head, row)..][..width]);
            }
            if is_copy {
                kept.copy_from_slice(&past[index * past_length * width..][..kept.len()]);
                unused.fill(0.0);
            }
        });
        Ok(())
    }
}
