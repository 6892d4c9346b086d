//! Scan and SequenceMap, as loops that pick their inputs apart.

use super::control::Closure;
use super::looping::{Repetition, all_present};
use super::lower::Lowering;
use super::request::Request;
use super::{TypedGraph, build};
use crate::error::{Result, ensure};
use crate::graph::{Attributes, VariableId};
use crate::ops::{AttributeReader, OpType, Wire, axis_within, call};
use crate::tensor::Kind;

/// How a scan goes through an input, or lays out an output.
#[derive(Clone, Copy)]
struct Course {
    axis: i64,
    backwards: bool,
}

impl Course {
    const FORWARDS: Course = Course { axis: 0, backwards: false };

    /// One for each of `count` variables, from the attributes of these names.
    fn read(reader: &AttributeReader, axes: Option<&str>, directions: &str, count: usize) -> Result<Vec<Course>> {
        let list = |name: &str| {
            let values = reader.get_or(name, vec![0i64; count])?;
            ensure!(values.len() == count, InvalidModel, "{name:?} has {} items, not {count}", values.len());
            Ok(values)
        };
        let (axes, ways) = (axes.map_or(Ok(vec![0; count]), list)?, list(directions)?);
        ensure!(ways.iter().all(|way| (0..=1).contains(way)), InvalidModel, "{directions:?} cannot be {ways:?}");
        Ok(axes.into_iter().zip(ways).map(|(axis, way)| Course { axis, backwards: way == 1 }).collect())
    }

    /// The slice of `whole` for a turn, out of `count` turns.
    fn pick<'a>(self, whole: Wire<'a>, turn: Wire<'a>, count: Wire<'a>) -> Wire<'a> {
        call!(Gather(whole, if self.backwards { count - turn - 1.0 } else { turn }), axis = self.axis)
    }

    /// Lays out results that are stacked in the order of their turns.
    fn arrange(self, stacked: Wire<'_>) -> Result<Wire<'_>> {
        let ordered = if self.backwards { call!(Slice(stacked, [-1], [i64::MIN], [0], [-1])) } else { stacked };
        if self.axis == 0 {
            return Ok(ordered);
        }
        let rank = stacked.rank()?;
        let mut order: Vec<i64> = (1..rank as i64).collect();
        order.insert(axis_within(self.axis, rank)?, 0);
        Ok(ordered.transpose(order))
    }
}

/// The length that all of `lengths`, of which there are some, must be.
fn common<'a>(lengths: impl Iterator<Item = Wire<'a>>) -> Wire<'a> {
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

/// Adds the nodes for one slice of each input. It is given the carried variables and the slices, and the captures.
type StepRule<'a> = &'a dyn Fn(&mut TypedGraph, &[VariableId], &[Option<VariableId>]) -> Result<Vec<VariableId>>;

/// A loop over the slices of its inputs: of a tensor along an axis, and of a sequence its items.
struct Scan<'a> {
    carried: &'a [VariableId],
    /// One without a course is given whole to each turn.
    inputs: Vec<(VariableId, Option<Course>)>,
    /// The number of turns, if it is not the length of the inputs.
    count: Option<VariableId>,
    captures: &'a [Option<VariableId>],
    listed: bool,
}

impl Scan<'_> {
    #[inline(never)]
    fn length(&self, typed: &mut TypedGraph, request: &Request) -> Result<VariableId> {
        build(typed, &request.origin, |body| {
            let length = |&(id, course): &(VariableId, Option<Course>)| match course? {
                _ if self.listed => Some(call!(SequenceLength(body.wire(id)))),
                Course { axis, .. } => Some(length_along(body.wire(id), axis)),
            };
            Ok(common(self.inputs.iter().filter_map(length)).id)
        })
    }

    fn add(&self, typed: &mut TypedGraph, request: &Request, step: StepRule) -> Result<Vec<VariableId>> {
        let count = self.count.map_or_else(|| self.length(typed, request), Ok)?;
        let own = [count].into_iter().chain(self.inputs.iter().map(|&(id, _)| id));
        let captures = &own.map(Some).chain(self.captures.iter().copied()).collect::<Vec<_>>();
        let Scan { carried, listed, .. } = *self;
        let repetition =
            Repetition { count: Some(count), condition: None, carried, captures, outputs: request.outputs, listed };
        repetition.add(typed, request, &|typed, turn| {
            let (own, captures) = turn.captures.split_at(1 + self.inputs.len());
            let own = all_present(own)?;
            let slices = build(typed, &request.origin, |body| {
                let (number, count) = (body.wire(turn.number), body.wire(own[0]));
                let slice = |(&whole, &(_, course)): (&VariableId, &(_, Option<Course>))| match course {
                    None => whole,
                    Some(_) if listed => call!(SequenceAt(body.wire(whole), number)).id,
                    Some(course) => course.pick(body.wire(whole), number, count).id,
                };
                Ok(own[1..].iter().zip(&self.inputs).map(slice).collect())
            })?;
            Ok([vec![turn.condition], step(typed, &[turn.carried, slices].concat(), captures)?].concat())
        })
    }
}

/// The number of carried variables among `inputs`, which the body must agree with.
fn carried_count(reader: &AttributeReader, inputs: usize, body: &Closure) -> Result<usize> {
    let scanned = reader.positive("num_scan_inputs", None)?;
    ensure!(scanned <= inputs, InvalidModel, "it scans {scanned} inputs, and has {inputs}");
    body.expect_arity(inputs, reader.outputs.max(inputs - scanned)).map(|()| inputs - scanned)
}

fn paired(ids: &[VariableId], courses: impl IntoIterator<Item = Course>) -> Vec<(VariableId, Option<Course>)> {
    ids.iter().copied().zip(courses.into_iter().map(Some)).collect()
}

impl Lowering<'_> {
    #[inline(never)]
    pub(super) fn scan(
        &self,
        typed: &mut TypedGraph,
        request: &Request,
        reader: &AttributeReader,
        body: &Closure,
    ) -> Result<Vec<VariableId>> {
        let inputs = all_present(&request.inputs)?;
        let (carried, scanned) = inputs.split_at(carried_count(reader, inputs.len(), body)?);
        let courses = Course::read(reader, Some("scan_input_axes"), "scan_input_directions", scanned.len())?;
        let results = body.subgraph.graph.outputs.len() - carried.len();
        let layouts = Course::read(reader, Some("scan_output_axes"), "scan_output_directions", results)?;
        let scan =
            Scan { carried, inputs: paired(scanned, courses), count: None, captures: &body.captures, listed: false };
        let mut outputs =
            scan.add(typed, request, &|typed, inputs, captures| self.apply(typed, body, inputs, captures))?;
        for (output, layout) in outputs.iter_mut().skip(carried.len()).zip(layouts) {
            *output = build(typed, &request.origin, |body| Ok(layout.arrange(body.wire(*output))?.id))?;
        }
        Ok(outputs)
    }

    /// The Scan of opset 8: one scan for each member of a batch, with a length of its own.
    #[inline(never)]
    pub(super) fn batched_scan(
        &self,
        typed: &mut TypedGraph,
        request: &Request,
        reader: &AttributeReader,
        body: &Closure,
    ) -> Result<Vec<VariableId>> {
        let (lengths, inputs) = (request.inputs.first().copied().flatten(), request.inputs.len().saturating_sub(1));
        let carried_count = carried_count(reader, inputs, body)?;
        let courses = Course::read(reader, None, "directions", inputs - carried_count)?;
        let batched = [all_present(&request.inputs[1..])?, lengths.into_iter().collect()].concat();
        let members = paired(&batched, std::iter::repeat(Course::FORWARDS));
        let batch = Scan { carried: &[], inputs: members, count: None, captures: &body.captures, listed: false };
        batch.add(typed, request, &|typed, member, captures| {
            let ((carried, scanned), count) = (member[..inputs].split_at(carried_count), member.get(inputs).copied());
            let scan = Scan { carried, inputs: paired(scanned, courses.clone()), count, captures, listed: false };
            let mut outputs =
                scan.add(typed, request, &|typed, inputs, captures| self.apply(typed, body, inputs, captures))?;
            if count.is_none() {
                return Ok(outputs);
            }
            let longest = scan.length(typed, request)?;
            for output in outputs.iter_mut().skip(carried_count) {
                *output = build(typed, &request.origin, |body| {
                    let missing = body.wire(longest) - body.wire(*output).dim(0);
                    let pads = body.concat(&[body.list(&[0i64]), missing], 0);
                    Ok(call!(Pad(body.wire(*output), pads, None, [0])).id)
                })?;
            }
            Ok(outputs)
        })
    }

    #[inline(never)]
    pub(super) fn map(&self, typed: &mut TypedGraph, request: &Request, body: &Closure) -> Result<Vec<VariableId>> {
        let inputs = all_present(&request.inputs)?;
        body.expect_arity(inputs.len(), request.outputs)?;
        typed.fact(inputs[0]).ty.item()?;
        let course = |id| (id, (typed.fact(id).ty.kind != Kind::Tensor).then_some(Course::FORWARDS));
        let inputs = inputs.into_iter().map(course).collect();
        let scan = Scan { carried: &[], inputs, count: None, captures: &body.captures, listed: true };
        scan.add(typed, request, &|typed, inputs, captures| self.apply(typed, body, inputs, captures))
    }
}
