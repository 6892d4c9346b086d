//! Run-time shape inference, and running a single node outside a plan.

use smallvec::SmallVec;

use super::{
    Contents, Context, Fact, Facts, InferError, Inputs, Operator, Read, Resources, Role, Scratch, Source, Workspace,
    dims_of,
};
use crate::error::{Result, bail, ensure};
use crate::tensor::{DType, List, Shape, Tensor, Value, check_headroom, checked_count};

/// With this many inputs and outputs or more, a node's facts are large enough to check for memory first.
const WIDE_NODE: usize = 64;

/// Runs shape inference on concrete inputs. Sets each of `sizes` to an output's dims, or to `None` if they depend on
/// the data. Returns the inputs whose values were read.
pub fn infer_output_dims(operator: &dyn Operator, inputs: Inputs, sizes: &mut [Option<Shape>]) -> Result<Read> {
    let mut facts: SmallVec<[Option<Fact>; 6]> = SmallVec::new();
    if let width @ WIDE_NODE.. = inputs.sources.len() + sizes.len() {
        check_headroom(4 * width * size_of::<Fact>())?;
    }
    for input in 0..inputs.sources.len() {
        let contents = match inputs.value(input) {
            None => Contents::Unknown,
            Some(value) => Contents::Tensor(value.as_tensor()?.clone()),
        };
        facts.push(inputs.layout(input).map(|(dtype, dims)| Fact {
            ty: dtype.into(),
            dims: Some(dims_of(dims)),
            contents,
        }));
    }
    let facts: List<_> = facts.iter().map(Option::as_ref).collect();
    let facts = Facts::new(&facts, sizes.len());
    let shapes = match operator.infer(&facts) {
        Ok(shapes) => shapes,
        Err(InferError::Unknown) => smallvec::smallvec![None],
        Err(InferError::Error(error)) => return Err(error),
    };
    for (output, size) in sizes.iter_mut().enumerate() {
        let dims = shapes[output.min(shapes.len() - 1)].as_ref();
        let dims = dims.and_then(|dims| dims.iter().map(|dim| dim.fixed()).collect::<Option<List<_>>>());
        ensure!(
            dims.iter().flatten().all(|&dim| dim >= 0),
            ShapeMismatch,
            "the result would have the dims {:?}",
            dims.unwrap_or_default()
        );
        *size = dims.map(|dims| dims.iter().map(|&dim| dim as usize).collect());
        checked_count(size.as_deref().unwrap_or_default())?;
    }
    Ok(facts.read_so_far())
}

/// Runs a node whose inputs and outputs are all tensors. `dtypes` are the element types of the outputs.
pub fn evaluate(
    operator: &dyn Operator,
    role: Role,
    inputs: Vec<Option<Tensor>>,
    dtypes: &[DType],
    resources: Resources,
) -> Result<Vec<Tensor>> {
    let sources: Vec<_> = inputs
        .into_iter()
        .map(|input| input.map_or(Source::Absent, |tensor| Source::Constant(tensor.into())))
        .collect();
    let inputs = Inputs { sources: &sources, variables: &[] };
    let mut sizes = vec![None; dtypes.len()];
    infer_output_dims(operator, inputs, &mut sizes)?;
    if role == Role::Views {
        let (Some(input), Some(dims)) = (inputs.value(0), &sizes[0]) else {
            bail!(LimitExceeded, "the result is too large")
        };
        return Ok(vec![input.as_tensor()?.reshaped(dims)]);
    }
    let allocate = |(size, &dtype): (&Option<Shape>, _)| {
        size.as_ref().map_or(Ok(Value::None), |dims| Tensor::zeros(dtype, dims, resources.budget).map(Value::from))
    };
    let mut outputs = sizes.iter().zip(dtypes).map(allocate).collect::<Result<Vec<_>>>()?;
    let is_empty = sizes.iter().all(|size| size.as_ref().is_some_and(|dims| dims.contains(&0)));
    let workspace = Workspace { scratch: &mut Scratch::default(), state: &mut None };
    let cx = &mut Context::new(resources, inputs, &mut outputs, workspace);
    if is_empty { operator.check_when_empty(cx) } else { operator.run(cx) }?;
    outputs.iter().map(|output| output.as_tensor().cloned()).collect()
}
