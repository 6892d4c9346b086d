//! `LinearAttention`: a matrix for each head, which every token updates and then reads.

use std::sync::{Mutex, PoisonError};

use super::SINGLES;
use super::heads::{HeadLayout, Heads, Rows};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const fn schema(since: i64) -> Schema {
    Schema::decomposed("LinearAttention", since, linear_attention)
        .role(Role::Converts)
        .of(SINGLES)
        .inputs(3, 6)
        .alike(3)
}

pub const SCHEMAS: &[Schema] = &[
    schema(27).outputs(3),
    schema(1).outputs(2).within(MICROSOFT),
    Schema::native("LinearRecurrence", 1, |reader| built(Recurrence { scale: reader.required("scale")? }))
        .of(Types::F32)
        .inputs(3, 6)
        .outputs(3)
        .within(PRIVATE),
];

const PAST: usize = 3;
const DECAY: usize = 4;
const RATE: usize = 5;

fn linear_attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let rules =
        [("gated_delta", [true, true]), ("linear", [false, false]), ("gated", [true, false]), ("delta", [false, true])];
    for (needed, (input, name)) in
        node.choice("update_rule", &rules)?.into_iter().zip([(DECAY, "decay"), (RATE, "beta")])
    {
        let verb = if needed { "needs" } else { "forbids" };
        ensure!(needed == node.optional(input).is_some(), InvalidModel, "its update_rule {verb} the input {name}");
    }
    node.ignore(&["chunk_size"]);
    node.expect_default(&["state_window"], 0i64)?;
    let (heads, groups) = (node.positive("q_num_heads", None)?, node.positive("kv_num_heads", None)?);
    let states = Some(node.get_or("v_num_heads", 0usize)?).filter(|&count| count > 0).unwrap_or(groups);
    ensure!(
        heads.is_multiple_of(groups) && states.is_multiple_of(groups) && (heads == groups || states == groups),
        InvalidModel,
        "{heads} heads of queries, {groups} of keys and {states} of values do not form groups"
    );
    let wide = |input: usize| node.optional(input).map(|wire| wire.cast(DType::F32));
    let [queries, keys, values] = [(0, "query", heads), (1, "key", groups), (2, "value", states)]
        .map(|(input, name, count)| Heads::split(node.input(input).cast(DType::F32), name, count).wire);
    let (count, scale) = (node.outputs.max(2), node.get_or("scale", 0f32)?);
    let results =
        call!(count of LinearRecurrence(queries, keys, values, wide(PAST), wide(DECAY), wide(RATE)), scale = scale);
    let (dtype, state_type) = (node.input(0).dtype(), node.optional(PAST).unwrap_or(node.input(0)).dtype());
    let output = Heads { wire: results[0], order: HeadLayout::Bshd }.joined().cast(dtype);
    Ok([output].into_iter().chain(results[1..].iter().map(|state| state.cast(state_type))).collect())
}

/// Its queries, keys and values are by token. Its outputs are the readings, the last state, and every state.
struct Recurrence {
    /// 0 stands for 1/√width.
    scale: f32,
}

/// Sets `sums` to `factors` times the matrix `state`.
fn read(state: &[f32], factors: &[f32], sums: &mut [f32]) {
    sums.fill(0.0);
    for (row, factor) in state.chunks(sums.len()).zip(factors) {
        sums.iter_mut().zip(row).for_each(|(sum, term)| *sum += factor * term);
    }
}

/// One token's update. `decay` has a logarithm for each row of the state, one for all, or none.
fn update(state: &mut [f32], [key, value, decay]: [&[f32]; 3], rate: Option<f32>, spare: &mut [f32]) {
    for (rows, logarithm) in state.chunks_mut(state.len() / decay.len().max(1)).zip(decay) {
        let factor = logarithm.exp();
        rows.iter_mut().for_each(|element| *element *= factor);
    }
    let written = rate.map_or(value, |rate| {
        read(state, key, spare);
        spare.iter_mut().zip(value).for_each(|(known, value)| *known = rate * (value - *known));
        spare
    });
    for (row, factor) in state.chunks_mut(value.len()).zip(key) {
        row.iter_mut().zip(written).for_each(|(element, term)| *element += factor * term);
    }
}

impl Operator for Recurrence {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ([batch, length, heads, width], [.., states, value_width]) = (inputs.ranked(0)?, inputs.ranked::<4>(2)?);
        ensure!(!width.is(0) && !value_width.is(0), ShapeMismatch, "its heads have a width of 0");
        let of_tokens = |rest: &[&Dim]| [&batch, &length].iter().chain(rest).map(|&dim| dim.clone()).collect::<Dims>();
        inputs.expect_dims(1, &of_tokens(&[&Dim::Unknown, &width]))?;
        inputs.expect_dims(2, &of_tokens(&[&states, &value_width]))?;
        let state: Dims = [&batch, &states, &width, &value_width].into_iter().cloned().collect();
        inputs.expect_dims(PAST, &state)?;
        for (input, other) in [(DECAY, &states * &width), (RATE, Dim::Fixed(1))] {
            inputs
                .expect_dims(input, &of_tokens(&[&other]))
                .or_else(|_| inputs.expect_dims(input, &of_tokens(&[&states])))?;
        }
        let output = of_tokens(&[&(&heads + &states - heads.min(&states)), &value_width]);
        Ok(smallvec![Some(output), Some(state), Some(of_tokens(&[&states, &width, &value_width]))])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let [q, k, v] = [0, 1, 2].map(|input| Rows::new(cx.dims(input), HeadLayout::Bshd));
        let (queries, keys, values) = (cx.values(0)?, cx.values(1)?, cx.values(2)?);
        let (past, decays, rates) = (cx.optional_values(PAST)?, cx.optional_values(DECAY)?, cx.optional_values(RATE)?);
        let [decay_len, rate_len] = [DECAY, RATE].map(|input| cx.optional(input).map_or(0, |given| given.dims[2]));
        let scale = if self.scale == 0.0 { 1.0 / (q.width as f32).sqrt() } else { self.scale };
        let (parallel, output, last_states) = (cx.parallel(), cx.output(0)?, cx.results::<f32>(1)?);
        let (out, size) = (Rows::new(output.dims, HeadLayout::Bshd), q.width * v.width);
        // The rows of different heads alternate, so they are copied in under a lock.
        let results = Mutex::new((output.values::<f32>()?, cx.optional_results::<f32>(2)?));
        let lock = || results.lock().unwrap_or_else(PoisonError::into_inner);

        parallel.for_each_chunk_with(
            last_states,
            size,
            cx.scratch(v.width * parallel.threads())?,
            &|start, state, spare| {
                let (batch, head, readers) = (start / size / v.heads, start / size % v.heads, out.heads / v.heads);
                match past {
                    Some(past) => state.copy_from_slice(&past[start..][..size]),
                    None => state.fill(0.0),
                }
                for token in (0..q.length).take_while(|_| !parallel.is_cancelled()) {
                    let (number, decays_of_head) = (batch * q.length + token, decay_len / v.heads);
                    let key = &keys[k.start(batch, head / (v.heads / k.heads), token)..][..k.width];
                    let value = &values[v.start(batch, head, token)..][..v.width];
                    let decay =
                        &decays.unwrap_or_default()[number * decay_len + head * decays_of_head..][..decays_of_head];
                    update(
                        state,
                        [key, value, decay],
                        rates.map(|rates| rates[number * rate_len + head % rate_len]),
                        spare,
                    );
                    if let Some(states) = &mut lock().1 {
                        states[(number * v.heads + head) * size..][..size].copy_from_slice(state);
                    }
                    for reader in head * readers..(head + 1) * readers {
                        read(
                            state,
                            &queries[q.start(batch, reader / (out.heads / q.heads), token)..][..q.width],
                            spare,
                        );
                        lock().0[out.start(batch, reader, token)..]
                            .iter_mut()
                            .zip(&*spare)
                            .for_each(|(to, sum)| *to = scale * sum);
                    }
                }
            },
        );
        Ok(())
    }
}
