//! RNN, GRU and LSTM. Each direction decomposes into one matmul that projects the inputs of all time steps, and a
//! `Recurrence` that runs the steps.

mod cells;
mod functions;
mod real;
mod recurrence;

use cells::Kind;
pub use recurrence::Recurrence;

use super::matmul::Linear;
use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[&[
    Schema::decomposed("RNN", 1, |node| layer(node, Kind::Rnn)).inputs(3, 6).outputs(2).same_type_inputs(4),
    Schema::decomposed("GRU", 1, |node| layer(node, Kind::Gru)).inputs(3, 6).outputs(2).same_type_inputs(4),
    Schema::decomposed("LSTM", 1, |node| layer(node, Kind::Lstm)).inputs(3, 8).outputs(3).same_type_inputs(4),
    Schema::decomposed("RoundedLSTM", 1, |node| layer_as(node, Kind::Lstm, true))
        .inputs(3, 8)
        .outputs(3)
        .same_type_inputs(4)
        .domain(PRIVATE),
    Schema::native("Recurrence", 1, Recurrence::read).inputs(2, 8).outputs(3).same_type_inputs(7).domain(PRIVATE),
]];

const LENGTHS: usize = 4;

/// Returns the hidden size, after checking it against the known dims of the inputs.
fn hidden_size(node: &Decomposition, kind: Kind, directions: usize, batch_first: bool) -> Result<usize> {
    let known = node.input(2).known_dim(-1).fixed().map(|size| size as usize);
    let hidden = node.positive("hidden_size", known)?;
    let x = node.input(0);
    let [steps, batch] = if batch_first { [1, 0] } else { [0, 1] }.map(|axis| x.known_dim(axis));
    let features = x.known_dim(2);
    let size = Dim::from(hidden);
    let directions = Dim::from(directions);
    let gates = &size * kind.gates();
    let state = if batch_first { vec![&batch, &directions, &size] } else { vec![&directions, &batch, &size] };
    let (biases, peepholes) = (&gates * 2, &size * 3);
    let expected = [
        if batch_first { vec![&batch, &steps, &features] } else { vec![&steps, &batch, &features] },
        vec![&directions, &gates, &features],
        vec![&directions, &gates, &size],
        vec![&directions, &biases],
        vec![&batch],
        state.clone(),
        state,
        vec![&directions, &peepholes],
    ];
    let facts: Vec<_> = node.inputs.iter().map(|input| input.map(Wire::fact)).collect();
    let facts: Vec<_> = facts.iter().map(Option::as_ref).collect();
    for (input, dims) in expected.into_iter().enumerate() {
        Facts::new(&facts, node.outputs).expect_dims(input, &Dims::from_iter(dims.into_iter().cloned()))?;
    }
    Ok(hidden)
}

fn layer<'a>(node: &Decomposition<'a>, kind: Kind) -> Result<Vec<Wire<'a>>> {
    layer_as(node, kind, false)
}

/// `allows_int8` lets the optimizer round the operands of its GEMMs.
fn layer_as<'a>(node: &Decomposition<'a>, kind: Kind, allows_int8: bool) -> Result<Vec<Wire<'a>>> {
    let choices = [("forward", &[false][..]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let reversed = node.choice("direction", &choices)?;
    let batch_first = node.get_or("layout", false)?;
    let directions = reversed.len();
    let hidden = hidden_size(node, kind, directions, batch_first)?;
    node.ignore(&["output_sequence"]);
    let attributes = node
        .take_unread()
        .with("kind", if allows_int8 { "LSTM" } else { node.op_type })
        .with("allows_int8", allows_int8)
        .with("hidden_size", hidden)
        .with("directions", directions);
    let x = if batch_first { node.input(0).transpose([1, 0, 2]) } else { node.input(0) };
    let state_axis = i64::from(batch_first);

    let pass = |direction: usize| {
        let part = |whole: Wire<'a>, axis: i64| {
            let parts =
                if directions == 1 { vec![whole] } else { call!(2 of Split(whole), axis = axis, num_outputs = 2) };
            call!(Squeeze(parts[direction], [axis]))
        };
        let optional = |input: usize, axis: i64| node.optional(input).map(|whole| part(whole, axis));
        let width = (kind.gates() * hidden) as i64;
        let biases = optional(3, 0).map(|both| call!(2 of Split(both, [width, width])));
        let (mut weights, mut state_bias) = (part(node.input(2), 0), biases.as_ref().map(|biases| biases[1]));
        let (mut candidate_weights, mut candidate_bias) = (None, None);
        if kind == Kind::Gru {
            // The reset gate sits between the state and the candidate, so the candidate needs its own matmul.
            let split = |whole: Wire<'a>| call!(2 of Split(whole, [2 * hidden as i64, hidden as i64]));
            let (parts, bias_parts) = (split(weights), state_bias.map(split));
            (weights, candidate_weights) = (parts[0], Some(parts[1]));
            candidate_bias = bias_parts.as_ref().map(|parts| parts[1]);
            state_bias = bias_parts.map(|parts| call!(Pad(parts[0], [0, hidden as i64])));
        }
        let input_weights = part(node.input(1), 0);
        let projected = match input_weights.fact().rank() {
            Some(2) if allows_int8 => {
                node.body.apply(Linear::new(true).allowing_int8(), &[Some(x), Some(input_weights)])
            }
            _ => call!(MatMul(x, input_weights.transpose([1, 0]))),
        };
        let projected = projected.plus(biases.map(|biases| biases[0].plus(state_bias)));
        let inputs = [
            Some(projected),
            Some(weights),
            optional(5, state_axis),
            optional(6, state_axis),
            optional(7, 0),
            candidate_weights,
            candidate_bias,
            node.optional(LENGTHS),
        ];
        let attributes = attributes.clone().with("direction", direction).with("reverse", reversed[direction]);
        node.body.nodes(OpType::Recurrence, &inputs, attributes, node.outputs.max(1))
    };
    let passes: Vec<_> = (0..directions).map(pass).collect();

    let joined = |output: usize| {
        let axis = state_axis + i64::from(output == 0);
        let laid_out = |part: Wire<'a>| if output == 0 && batch_first { part.transpose([1, 0, 2]) } else { part };
        let parts: Vec<_> = passes.iter().map(|outputs| laid_out(outputs[output]).unsqueeze([axis])).collect();
        if let [part] = parts[..] { part } else { node.body.concat(&parts, axis) }
    };
    Ok((0..node.outputs).map(joined).collect())
}
