//! `LinearAttention`: a recurrent state matrix for each head, which every token updates and then queries.

use std::sync::{Mutex, PoisonError};

use super::F32_AND_HALVES;
use super::heads::{HeadLayout, HeadStrides, Heads};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const fn schema(since: i64) -> Schema {
    Schema::decomposed("LinearAttention", since, linear_attention)
        .role(Role::Converts)
        .types(F32_AND_HALVES)
        .inputs(3, 6)
        .same_type_inputs(3)
}

pub const SCHEMAS: &[Schema] = &[
    schema(27).outputs(3),
    schema(1).outputs(2).domain(MICROSOFT),
    Schema::native("LinearRecurrence", 1, |reader| built(LinearRecurrence { scale: reader.required("scale")? }))
        .types(Types::F32)
        .inputs(3, 6)
        .outputs(3)
        .domain(PRIVATE),
];

const PAST: usize = 3;
const DECAY: usize = 4;
const BETA: usize = 5;

fn linear_attention<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let rules =
        [("gated_delta", [true, true]), ("linear", [false, false]), ("gated", [true, false]), ("delta", [false, true])];
    for (needed, (input, name)) in
        node.choice("update_rule", &rules)?.into_iter().zip([(DECAY, "decay"), (BETA, "beta")])
    {
        let verb = if needed { "needs" } else { "forbids" };
        ensure!(needed == node.optional(input).is_some(), InvalidModel, "its update_rule {verb} the input {name}");
    }
    node.ignore(&["chunk_size"]);
    node.check_default(&["state_window"], 0i64)?;
    let (heads, kv_heads) = (node.positive("q_num_heads", None)?, node.positive("kv_num_heads", None)?);
    let value_heads = Some(node.get_or("v_num_heads", 0usize)?).filter(|&count| count > 0).unwrap_or(kv_heads);
    ensure!(
        heads.is_multiple_of(kv_heads)
            && value_heads.is_multiple_of(kv_heads)
            && (heads == kv_heads || value_heads == kv_heads),
        InvalidModel,
        "{heads} heads of queries, {kv_heads} of keys and {value_heads} of values do not form groups"
    );
    let as_f32 = |input: usize| node.optional(input).map(|wire| wire.cast(DType::F32));
    let [queries, keys, values] = [(0, "query", heads), (1, "key", kv_heads), (2, "value", value_heads)]
        .map(|(input, name, count)| Heads::split(node.input(input).cast(DType::F32), name, count).wire);
    let (count, scale) = (node.outputs.max(2), node.get_or("scale", 0f32)?);
    let [past, decay, beta] = [PAST, DECAY, BETA].map(as_f32);
    let results = call!(count of LinearRecurrence(queries, keys, values, past, decay, beta), scale = scale);
    let (dtype, state_type) = (node.input(0).dtype(), node.optional(PAST).unwrap_or(node.input(0)).dtype());
    let output = Heads { wire: results[0], layout: HeadLayout::Bshd }.merged().cast(dtype);
    Ok([output].into_iter().chain(results[1..].iter().map(|state| state.cast(state_type))).collect())
}

/// The inputs Q, K and V are in BSHD. The outputs are the attention output, the final state, and the state after each
/// token.
struct LinearRecurrence {
    /// 0 means the default, 1/√head_size.
    scale: f32,
}

/// Sets `output` to the row vector `vector` times the matrix `state`.
fn query_state(state: &[f32], vector: &[f32], output: &mut [f32]) {
    output.fill(0.0);
    for (row, factor) in state.chunks(output.len()).zip(vector) {
        output.iter_mut().zip(row).for_each(|(sum, term)| *sum += factor * term);
    }
}

/// Updates the state for one token. `decay` holds log-space decays: one per row of the state, one for all rows, or
/// none.
fn update(state: &mut [f32], [key, value, decay]: [&[f32]; 3], beta: Option<f32>, scratch: &mut [f32]) {
    for (rows, log_decay) in state.chunks_mut(state.len() / decay.len().max(1)).zip(decay) {
        let factor = log_decay.exp();
        rows.iter_mut().for_each(|element| *element *= factor);
    }
    let delta = beta.map_or(value, |beta| {
        query_state(state, key, scratch);
        scratch.iter_mut().zip(value).for_each(|(predicted, value)| *predicted = beta * (value - *predicted));
        scratch
    });
    for (row, factor) in state.chunks_mut(value.len()).zip(key) {
        row.iter_mut().zip(delta).for_each(|(element, term)| *element += factor * term);
    }
}

impl Operator for LinearRecurrence {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ([batch, length, heads, head_size], [.., value_heads, value_head_size]) =
            (inputs.ranked(0)?, inputs.ranked::<4>(2)?);
        ensure!(!head_size.is(0) && !value_head_size.is(0), ShapeMismatch, "its heads have a width of 0");
        let per_token_dims =
            |rest: &[&Dim]| [&batch, &length].iter().chain(rest).map(|&dim| dim.clone()).collect::<Dims>();
        inputs.expect_dims(1, &per_token_dims(&[&Dim::Unknown, &head_size]))?;
        inputs.expect_dims(2, &per_token_dims(&[&value_heads, &value_head_size]))?;
        let state: Dims = [&batch, &value_heads, &head_size, &value_head_size].into_iter().cloned().collect();
        inputs.expect_dims(PAST, &state)?;
        for (input, other) in [(DECAY, &value_heads * &head_size), (BETA, Dim::Fixed(1))] {
            inputs
                .expect_dims(input, &per_token_dims(&[&other]))
                .or_else(|_| inputs.expect_dims(input, &per_token_dims(&[&value_heads])))?;
        }
        let output = per_token_dims(&[&(&heads + &value_heads - heads.min(&value_heads)), &value_head_size]);
        Ok(smallvec![Some(output), Some(state), Some(per_token_dims(&[&value_heads, &head_size, &value_head_size]))])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let [q, k, v] = [0, 1, 2].map(|input| HeadStrides::new(cx.dims(input), HeadLayout::Bshd));
        let (queries, keys, values) = (cx.values(0)?, cx.values(1)?, cx.values(2)?);
        let (past, decays, betas) = (cx.optional_values(PAST)?, cx.optional_values(DECAY)?, cx.optional_values(BETA)?);
        let [decay_len, beta_len] = [DECAY, BETA].map(|input| cx.optional(input).map_or(0, |given| given.dims[2]));
        let scale = if self.scale == 0.0 { 1.0 / (q.head_size as f32).sqrt() } else { self.scale };
        let parallel = cx.parallel();
        let output = cx.output(0)?;
        let final_states = cx.output_values::<f32>(1)?;
        let out = HeadStrides::new(output.dims, HeadLayout::Bshd);
        let state_len = q.head_size * v.head_size;
        // The rows of different heads are interleaved in these outputs, so they are written under a lock.
        let results = Mutex::new((output.values::<f32>()?, cx.optional_output_values::<f32>(2)?));
        let lock = || results.lock().unwrap_or_else(PoisonError::into_inner);

        let scratch = cx.scratch(v.head_size * parallel.threads())?;
        parallel.for_each_chunk_with(final_states, state_len, scratch, &|start, state, scratch| {
            let (batch, head) = (start / state_len / v.heads, start / state_len % v.heads);
            let outputs_per_state = out.heads / v.heads;
            let decays_per_head = decay_len / v.heads;
            match past {
                Some(past) => state.copy_from_slice(&past[start..][..state_len]),
                None => state.fill(0.0),
            }
            for token in (0..q.length).take_while(|_| !parallel.is_cancelled()) {
                let row = batch * q.length + token;
                let key = &keys[k.start(batch, head / (v.heads / k.heads), token)..][..k.head_size];
                let value = &values[v.start(batch, head, token)..][..v.head_size];
                let decay = &decays.unwrap_or_default()[row * decay_len + head * decays_per_head..][..decays_per_head];
                let beta = betas.map(|betas| betas[row * beta_len + head % beta_len]);
                update(state, [key, value, decay], beta, scratch);
                if let Some(states) = &mut lock().1 {
                    states[(row * v.heads + head) * state_len..][..state_len].copy_from_slice(state);
                }
                for out_head in head * outputs_per_state..(head + 1) * outputs_per_state {
                    let query = &queries[q.start(batch, out_head / (out.heads / q.heads), token)..][..q.head_size];
                    query_state(state, query, scratch);
                    lock().0[out.start(batch, out_head, token)..]
                        .iter_mut()
                        .zip(&*scratch)
                        .for_each(|(to, sum)| *to = scale * sum);
                }
            }
        });
        Ok(())
    }
}
