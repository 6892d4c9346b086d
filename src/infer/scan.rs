//! Lowering of Scan and SequenceMap to loops that slice their inputs.

use super::control::Closure;
use super::loops::{Loop, all_present};
use super::lower::Lowering;
use super::pending::PendingNode;
use super::{TypedGraph, build};
use crate::error::{Result, ensure};
use crate::graph::{Attributes, VariableId};
use crate::ops::{AttributeReader, OpType, Wire, call, resolve_axis};
use crate::tensor::Kind;

/// The axis and direction along which a scan reads an input or writes an output.
#[derive(Clone, Copy)]
struct ScanAxis {
    axis: i64,
    reverse: bool,
}

impl ScanAxis {
    const FIRST_FORWARD: ScanAxis = ScanAxis { axis: 0, reverse: false };

    /// Reads one entry for each of `count` variables, from the attributes named `axes` and `directions`.
    fn read(reader: &AttributeReader, axes: Option<&str>, directions: &str, count: usize) -> Result<Vec<ScanAxis>> {
        let list = |name: &str| {
            let values = reader.get_or(name, vec![0i64; count])?;
            ensure!(values.len() == count, InvalidModel, "{name:?} has {} items, not {count}", values.len());
            Ok(values)
        };
        let (axes, flags) = (axes.map_or(Ok(vec![0; count]), list)?, list(directions)?);
        ensure!(flags.iter().all(|flag| (0..=1).contains(flag)), InvalidModel, "{directions:?} cannot be {flags:?}");
        Ok(axes.into_iter().zip(flags).map(|(axis, flag)| ScanAxis { axis, reverse: flag == 1 }).collect())
    }

    /// The slice of `whole` for one of `count` iterations.
    fn slice_at<'a>(self, whole: Wire<'a>, iteration: Wire<'a>, count: Wire<'a>) -> Wire<'a> {
        call!(Gather(whole, if self.reverse { count - iteration - 1.0 } else { iteration }), axis = self.axis)
    }

    /// Applies the axis and direction to results that are stacked along axis 0 in iteration order.
    fn arrange(self, stacked: Wire<'_>) -> Result<Wire<'_>> {
        let ordered = if self.reverse { call!(Slice(stacked, [-1], [i64::MIN], [0], [-1])) } else { stacked };
        if self.axis == 0 {
            return Ok(ordered);
        }
        let rank = stacked.rank()?;
        let mut order: Vec<i64> = (1..rank as i64).collect();
        order.insert(resolve_axis(self.axis, rank)?, 0);
        Ok(ordered.transpose(order))
    }
}

/// Returns the one length that all of `lengths` must equal, checked at run time if necessary. There must be at least
/// one.
fn common_length<'a>(lengths: impl Iterator<Item = Wire<'a>>) -> Wire<'a> {
    let lengths: Vec<_> = lengths.collect();
    if lengths.iter().all(|length| length.known_value() == lengths[0].known_value() || length.id == lengths[0].id) {
        return lengths[0];
    }
    lengths[0].body.node(
        OpType::CommonLength,
        &lengths.iter().copied().map(Some).collect::<Vec<_>>(),
        Attributes::default(),
    )
}

fn length_along(tensor: Wire<'_>, axis: i64) -> Wire<'_> {
    call!(Gather(tensor.shape(), axis))
}

/// Adds the nodes of one iteration. It receives the loop-carried variables followed by the input slices, and the
/// captures.
type BuildStep<'a> = &'a dyn Fn(&mut TypedGraph, &[VariableId], &[Option<VariableId>]) -> Result<Vec<VariableId>>;

/// A loop over slices of its inputs. Tensors are sliced along an axis, and sequences by item.
struct Scan<'a> {
    carried: &'a [VariableId],
    /// An input without an axis is passed whole to every iteration.
    inputs: Vec<(VariableId, Option<ScanAxis>)>,
    /// The number of iterations, or `None` for the length of the inputs.
    count: Option<VariableId>,
    captures: &'a [Option<VariableId>],
    outputs_sequences: bool,
}

impl Scan<'_> {
    #[inline(never)]
    fn length(&self, typed: &mut TypedGraph, pending: &PendingNode) -> Result<VariableId> {
        build(typed, &pending.origin, |body| {
            let length = |&(id, scan_axis): &(VariableId, Option<ScanAxis>)| match scan_axis? {
                _ if self.outputs_sequences => Some(call!(SequenceLength(body.wire(id)))),
                ScanAxis { axis, .. } => Some(length_along(body.wire(id), axis)),
            };
            Ok(common_length(self.inputs.iter().filter_map(length)).id)
        })
    }

    fn add(&self, typed: &mut TypedGraph, pending: &PendingNode, step: BuildStep) -> Result<Vec<VariableId>> {
        let count = self.count.map_or_else(|| self.length(typed, pending), Ok)?;
        let loop_inputs = [count].into_iter().chain(self.inputs.iter().map(|&(id, _)| id));
        let captures = &loop_inputs.map(Some).chain(self.captures.iter().copied()).collect::<Vec<_>>();
        let Scan { carried, outputs_sequences, .. } = *self;
        let loop_node = Loop {
            count: Some(count),
            condition: None,
            carried,
            captures,
            outputs: pending.outputs,
            outputs_sequences,
        };
        loop_node.add(typed, pending, &|typed, iteration| {
            let (loop_inputs, captures) = iteration.captures.split_at(1 + self.inputs.len());
            let loop_inputs = all_present(loop_inputs)?;
            let slices = build(typed, &pending.origin, |body| {
                let (number, count) = (body.wire(iteration.number), body.wire(loop_inputs[0]));
                let slice = |(&whole, &(_, scan_axis)): (&VariableId, &(_, Option<ScanAxis>))| match scan_axis {
                    None => whole,
                    Some(_) if outputs_sequences => call!(SequenceAt(body.wire(whole), number)).id,
                    Some(scan_axis) => scan_axis.slice_at(body.wire(whole), number, count).id,
                };
                Ok(loop_inputs[1..].iter().zip(&self.inputs).map(slice).collect())
            })?;
            Ok([vec![iteration.condition], step(typed, &[iteration.carried, slices].concat(), captures)?].concat())
        })
    }
}

/// The number of loop-carried variables among the node's `inputs`. Also checks the body's signature.
fn carried_count(reader: &AttributeReader, inputs: usize, body: &Closure) -> Result<usize> {
    let scanned = reader.positive("num_scan_inputs", None)?;
    ensure!(scanned <= inputs, InvalidModel, "it scans {scanned} inputs, and has {inputs}");
    body.check_arity(inputs, reader.outputs.max(inputs - scanned)).map(|()| inputs - scanned)
}

fn with_axes(
    ids: &[VariableId],
    input_axes: impl IntoIterator<Item = ScanAxis>,
) -> Vec<(VariableId, Option<ScanAxis>)> {
    ids.iter().copied().zip(input_axes.into_iter().map(Some)).collect()
}

impl Lowering<'_> {
    #[inline(never)]
    pub(super) fn lower_scan(
        &self,
        typed: &mut TypedGraph,
        pending: &PendingNode,
        reader: &AttributeReader,
        body: &Closure,
    ) -> Result<Vec<VariableId>> {
        let inputs = all_present(&pending.inputs)?;
        let (carried, scanned) = inputs.split_at(carried_count(reader, inputs.len(), body)?);
        let input_axes = ScanAxis::read(reader, Some("scan_input_axes"), "scan_input_directions", scanned.len())?;
        let results = body.subgraph.graph.outputs.len() - carried.len();
        let output_axes = ScanAxis::read(reader, Some("scan_output_axes"), "scan_output_directions", results)?;
        let scan = Scan {
            carried,
            inputs: with_axes(scanned, input_axes),
            count: None,
            captures: &body.captures,
            outputs_sequences: false,
        };
        let mut outputs =
            scan.add(typed, pending, &|typed, inputs, captures| self.inline_closure(typed, body, inputs, captures))?;
        for (output, layout) in outputs.iter_mut().skip(carried.len()).zip(output_axes) {
            *output = build(typed, &pending.origin, |body| Ok(layout.arrange(body.wire(*output))?.id))?;
        }
        Ok(outputs)
    }

    /// Scan in opset 8, which runs one scan for each item of a batch, each with its own length.
    #[inline(never)]
    pub(super) fn lower_batched_scan(
        &self,
        typed: &mut TypedGraph,
        pending: &PendingNode,
        reader: &AttributeReader,
        body: &Closure,
    ) -> Result<Vec<VariableId>> {
        let (lengths, inputs) = (pending.inputs.first().copied().flatten(), pending.inputs.len().saturating_sub(1));
        let carried_count = carried_count(reader, inputs, body)?;
        let input_axes = ScanAxis::read(reader, None, "directions", inputs - carried_count)?;
        let batched = [all_present(&pending.inputs[1..])?, lengths.into_iter().collect()].concat();
        let batch_inputs = with_axes(&batched, std::iter::repeat(ScanAxis::FIRST_FORWARD));
        let batch = Scan {
            carried: &[],
            inputs: batch_inputs,
            count: None,
            captures: &body.captures,
            outputs_sequences: false,
        };
        batch.add(typed, pending, &|typed, batch_item, captures| {
            let (carried, scanned) = batch_item[..inputs].split_at(carried_count);
            let count = batch_item.get(inputs).copied();
            let scan = Scan {
                carried,
                inputs: with_axes(scanned, input_axes.clone()),
                count,
                captures,
                outputs_sequences: false,
            };
            let mut outputs = scan
                .add(typed, pending, &|typed, inputs, captures| self.inline_closure(typed, body, inputs, captures))?;
            if count.is_none() {
                return Ok(outputs);
            }
            // Pad the scan outputs with zeros to the full length, so that the batch items can be stacked.
            let longest = scan.length(typed, pending)?;
            for output in outputs.iter_mut().skip(carried_count) {
                *output = build(typed, &pending.origin, |body| {
                    let missing = body.wire(longest) - body.wire(*output).dim(0);
                    let pads = body.concat(&[body.list(&[0i64]), missing], 0);
                    Ok(call!(Pad(body.wire(*output), pads, None, [0])).id)
                })?;
            }
            Ok(outputs)
        })
    }

    #[inline(never)]
    pub(super) fn lower_sequence_map(
        &self,
        typed: &mut TypedGraph,
        pending: &PendingNode,
        body: &Closure,
    ) -> Result<Vec<VariableId>> {
        let inputs = all_present(&pending.inputs)?;
        body.check_arity(inputs.len(), pending.outputs)?;
        typed.fact(inputs[0]).ty.item()?;
        let scan_axis = |id| (id, (typed.fact(id).ty.kind != Kind::Tensor).then_some(ScanAxis::FIRST_FORWARD));
        let inputs = inputs.into_iter().map(scan_axis).collect();
        let scan = Scan { carried: &[], inputs, count: None, captures: &body.captures, outputs_sequences: true };
        scan.add(typed, pending, &|typed, inputs, captures| self.inline_closure(typed, body, inputs, captures))
    }
}
