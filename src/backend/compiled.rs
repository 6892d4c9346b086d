//! Compiles and runs models with tract for fixed shapes, and converts tensors to and from tract's.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use cameo_kernels::host::fork;
use tract_onnx::prelude as tract;
use tract_onnx::prelude::{DatumType, Framework, InferenceModelExt, IntoRunnable};
use tract_onnx::tract_core::ops::array::{Gather, GatherElements};

use crate::error::{Error, Result, error};
use crate::limits::MAX_TRACT_PLANS;
use crate::ops::{Resources, index_within};
use crate::stack::with_large_stack;
use crate::tensor::{DType, Shape, Tensor, TensorRef};

/// float16 is excluded because tract also accumulates in float16, which overflows.
const TYPES: &[(DType, DatumType)] = &[
    (DType::F32, DatumType::F32),
    (DType::F64, DatumType::F64),
    (DType::I64, DatumType::I64),
    (DType::I32, DatumType::I32),
    (DType::I16, DatumType::I16),
    (DType::I8, DatumType::I8),
    (DType::U64, DatumType::U64),
    (DType::U32, DatumType::U32),
    (DType::U16, DatumType::U16),
    (DType::U8, DatumType::U8),
    (DType::Bool, DatumType::Bool),
];

/// Calls into tract, and reports both its errors and its panics as `Unsupported`.
pub fn call_tract<T>(work: impl FnOnce() -> tract::TractResult<T>) -> Result<T> {
    let to_error = |cause: tract::TractError| {
        cause.downcast::<Error>().unwrap_or_else(|cause| error!(Unsupported, "tract cannot run this: {cause:#}"))
    };
    let outcome = crate::panic::intercept(work)
        .map_err(|cause| error!(Unsupported, "tract cannot run this: it gave up: {cause}"))?;
    outcome.map_err(to_error)
}

/// Blocks `fork` during work that takes tract's global locks: compiling, creating or dropping a state, and each step.
fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    let _delay = fork::delay();
    work()
}

pub type State = tract_onnx::tract_core::model::TypedSimpleState;

pub struct Compiled(Arc<tract::TypedRunnableModel>);

impl Compiled {
    pub fn datum_type(dtype: DType) -> Result<DatumType> {
        TYPES
            .iter()
            .find(|(own, _)| *own == dtype)
            .map(|&(_, theirs)| theirs)
            .ok_or_else(|| error!(Unsupported, "tract is not given {dtype}"))
    }

    /// `model` is encoded ONNX. tract's optimizer is skipped, because its rewrites of pairs of nodes can be wrong.
    pub fn new(model: &[u8]) -> Result<Compiled> {
        without_fork(|| call_tract(|| with_large_stack(|| decode(model)?.into_runnable()))).map(Compiled)
    }

    /// Runs on the calling thread, and casts the outputs to `dtypes`.
    pub fn run(&self, inputs: &[TensorRef], dtypes: &[DType], resources: Resources) -> Result<Vec<Tensor>> {
        let mut state = without_fork(|| call_tract(|| self.0.spawn()))?;
        let outputs = run_state(&mut state, inputs, dtypes, resources, &mut check_values, &mut |_| Ok(()));
        without_fork(|| drop(state));
        outputs
    }
}

pub fn decode(model: &[u8]) -> tract::TractResult<tract::TypedModel> {
    tract_onnx::onnx().model_for_read(&mut &*model)?.into_typed()
}

/// Runs `state` once, and casts the outputs to `dtypes`. Calls `before_node` with each node and its inputs, and
/// `after_node` once the node has run.
pub fn run_state(
    state: &mut State,
    inputs: &[TensorRef],
    dtypes: &[DType],
    resources: Resources,
    before_node: &mut dyn FnMut(&tract::TypedNode, &[tract::TValue]) -> tract::TractResult<()>,
    after_node: &mut dyn FnMut(&tract::TypedNode) -> tract::TractResult<()>,
) -> Result<Vec<Tensor>> {
    let inputs = inputs.iter().map(|&input| to_tract(input).map(Into::into)).collect::<Result<_>>()?;
    let outputs = call_tract(|| {
        state.run_plan_with_eval(inputs, |context, state, node, inputs| {
            resources.check_cancellation()?;
            before_node(node, &inputs)?;
            let gathered_axis =
                node.op_as::<Gather>().map(|op| op.axis).or(node.op_as::<GatherElements>().map(|op| op.axis));
            if let Some(axis) = gathered_axis {
                check_indices(&inputs[1], inputs[0].shape()[axis], &node.name)?;
            }
            let infinity = infinity_at_risk(node, &inputs)?;
            let outputs = without_fork(|| tract_onnx::tract_core::plan::eval(context, state, node, inputs))?;
            infinity.map_or(Ok(()), |infinity| check_extremes(node, infinity, &outputs[0]))?;
            after_node(node).map(|()| outputs)
        })
    })?;
    let convert = |(output, &dtype): (&tract::TValue, &DType)| {
        // tract's casts to int64 produce tensors of symbolic dims.
        let datum_type = Compiled::datum_type(dtype)?;
        let output = call_tract(|| output.cast_to_dt(datum_type))?;
        // This may copy the data from the GPU.
        let bytes = call_tract(|| Ok(output.as_bytes()))?;
        TensorRef { dtype, dims: output.shape(), data: crate::tensor::Data::Bytes(bytes) }.to_tensor(resources.budget)
    };
    outputs.iter().zip(dtypes).map(convert).collect()
}

/// The tract operators that handle NaN correctly. The others may turn a NaN into a number.
const NAN_SAFE_OPS: &str = "Abs Add AddAxis Concat Conv Div EinSum Eq Exp GT GTE Gather Identity Iff IsInf IsNan LT \
    LTE Ln MoveAxis Mul MultiBroadcastTo NE Neg Pad Recip Reduce<Sum> Reshape RmAxis Slice Source Sqrt Sub Tile";

/// Rejects input values for which tract's operator would give a wrong result.
fn check_values(node: &tract::TypedNode, inputs: &[tract::TValue]) -> tract::TractResult<()> {
    let name = node.op.name();
    let is_nan_safe = NAN_SAFE_OPS.split_whitespace().any(|known| known == name);
    let is_logarithm = name == "Ln";
    for input in inputs.iter().filter(|input| input.datum_type().is_float() && (is_logarithm || !is_nan_safe)) {
        let values = input.cast_to::<f64>()?;
        let values = values.try_as_plain_ram()?;
        // tract computes Softplus as ln(1 + exp(x)), which overflows.
        let is_mishandled = |&&x: &&f64| if is_logarithm { x == f64::INFINITY } else { x.is_nan() };
        if let Some(value) = values.as_slice::<f64>()?.iter().find(is_mishandled) {
            return Err(error!(Unsupported, "{}: tract's {name} is not trusted with {value}", node.name).into());
        }
    }
    Ok(())
}

fn contains(tensor: &tract::Tensor, value: f64) -> tract::TractResult<bool> {
    Ok(tensor.cast_to::<f64>()?.try_as_plain_ram()?.as_slice::<f64>()?.contains(&value))
}

/// tract starts a maximum from the lowest finite number, and a minimum from the highest. This gives the infinity beyond
/// that start, if the node's input has it.
fn infinity_at_risk(node: &tract::TypedNode, inputs: &[tract::TValue]) -> tract::TractResult<Option<f64>> {
    let infinity = match &*node.op.name() {
        "MaxPool" | "Reduce<Max>" | "Reduce<ArgMax(true)>" => f64::NEG_INFINITY,
        "Reduce<Min>" | "Reduce<ArgMin(true)>" => f64::INFINITY,
        _ => return Ok(None),
    };
    Ok((inputs[0].datum_type().is_float() && contains(&inputs[0], infinity)?).then_some(infinity))
}

/// Rejects an output that may hold that start in place of `infinity`. An index does not show whether it does.
fn check_extremes(node: &tract::TypedNode, infinity: f64, output: &tract::Tensor) -> tract::TractResult<()> {
    let datum_type = output.datum_type();
    if datum_type.is_float() && !contains(output, datum_type.max_value().cast_to_scalar::<f64>()?.copysign(infinity))? {
        return Ok(());
    }
    Err(error!(Unsupported, "{}: tract's {} is not trusted with {infinity}", node.name, node.op.name()).into())
}

/// Fails unless all `indices` are within an axis of `length`. tract does not check them.
pub fn check_indices(indices: &tract::Tensor, length: usize, node: &str) -> tract::TractResult<()> {
    for &index in indices.cast_to::<i64>()?.try_as_plain_ram()?.as_slice::<i64>()? {
        index_within(index, length).map_err(|error| error.context(node))?;
    }
    Ok(())
}

fn to_tract(tensor: TensorRef) -> Result<tract::Tensor> {
    let datum_type = Compiled::datum_type(tensor.dtype)?;
    let bools: Option<Vec<u8>> =
        (tensor.dtype == DType::Bool).then(|| tensor.stored::<u8>().iter().map(|&byte| byte.min(1)).collect());
    // SAFETY: the byte length matches the dims, and every bit pattern is valid for these types (bools are clamped
    // above).
    call_tract(|| unsafe {
        tract::Tensor::from_raw_dt(datum_type, tensor.dims, bools.as_deref().unwrap_or(tensor.stored()))
    })
}

pub fn shapes_of(inputs: &[TensorRef]) -> Vec<Shape> {
    inputs.iter().map(|input| input.dims.into()).collect()
}

/// A cache of compiled models for the most recent input shapes, shared by all clones.
pub struct PlanCache<Plan = Compiled>(Mutex<VecDeque<(Vec<Shape>, Arc<Plan>)>>);

impl<Plan> Default for PlanCache<Plan> {
    fn default() -> Self {
        PlanCache(Mutex::default())
    }
}

impl<Plan> PlanCache<Plan> {
    pub fn get(&self, shapes: Vec<Shape>, compile: impl FnOnce(&[Shape]) -> Result<Plan>) -> Result<Arc<Plan>> {
        let plans = || fork::lock(&self.0);
        if let Some((_, plan)) = plans().iter().find(|(made_for, _)| *made_for == shapes) {
            return Ok(plan.clone());
        }
        let plan = Arc::new(compile(&shapes)?);
        let mut plans = plans();
        plans.push_front((shapes, plan.clone()));
        plans.truncate(MAX_TRACT_PLANS);
        Ok(plan)
    }
}
