//! Facts about variables, and the accessors that shape inference uses to query them.

use std::cell::Cell;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Dim, Dims, DisplayDims, dims_of};
use crate::error::{Error, Result, ensure, error};
use crate::graph::{Constant, Port};
use crate::limits::{MAX_DIMS, MAX_LIST_ITEMS};
use crate::tensor::{DType, Kind, List, Tensor, TensorRef, Type, Types, check_headroom, check_headroom_after};

/// What is known about a variable: its type, its dims and perhaps its value.
#[derive(Clone, Debug)]
pub struct Fact {
    pub ty: Type,
    /// `None` if the rank is unknown. For a sequence, the dims that all its items have in common.
    pub dims: Option<Dims>,
    pub contents: Contents,
}

/// What is known about a variable's value.
#[derive(Clone, Debug)]
pub enum Contents {
    Unknown,
    Constant(Constant),
    /// The symbolic elements of a small integer tensor of rank 0 or 1, such as a shape.
    Dims(Vec<Dim>),
    /// The actual value in the current run.
    Tensor(Tensor),
    /// An empty sequence or an empty optional, which is compatible with any dims.
    Empty,
}

impl From<Constant> for Fact {
    fn from(constant: Constant) -> Self {
        Fact {
            ty: constant.dtype().into(),
            dims: Some(dims_of(constant.dims())),
            contents: Contents::Constant(constant),
        }
    }
}

impl Fact {
    pub fn new(ty: Type, dims: Option<Dims>) -> Self {
        Fact { ty, dims, contents: Contents::Unknown }
    }

    pub fn dtype(&self) -> DType {
        self.ty.dtype
    }

    pub fn rank(&self) -> Option<usize> {
        self.dims.as_ref().map(|dims| dims.len())
    }

    /// The dims, if all of them are known numbers.
    pub fn fixed_dims(&self) -> Option<List<usize>> {
        self.dims.as_ref()?.iter().map(|dim| usize::try_from(dim.fixed()?).ok()).collect()
    }

    pub fn constant(&self) -> Option<&Constant> {
        if let Contents::Constant(constant) = &self.contents { Some(constant) } else { None }
    }

    /// The value, if it is known and already in memory.
    pub fn tensor(&self) -> Option<TensorRef<'_>> {
        match &self.contents {
            Contents::Constant(constant) => constant.loaded().map(Tensor::dense),
            Contents::Tensor(tensor) => Some(tensor.dense()),
            _ => None,
        }
    }

    /// The value, if it is known and has exactly one element.
    pub fn single(&self) -> Option<f64> {
        self.tensor().filter(|tensor| tensor.len() == 1)?.float().ok()
    }

    /// Approximate bytes of memory used by the dims and by any symbolic elements.
    pub fn memory(&self) -> usize {
        let elements = if let Contents::Dims(elements) = &self.contents { &elements[..] } else { &[] };
        self.dims.iter().flatten().chain(elements).map(Dim::memory).sum()
    }

    /// Whether the variable is known to be an empty sequence or an empty optional.
    pub fn is_vacant(&self) -> bool {
        matches!(self.contents, Contents::Empty)
    }

    /// Describes the variable for the public API.
    pub fn port(&self, name: &str) -> Port {
        let dims = self.dims.as_ref().filter(|_| self.ty.kind == Kind::Tensor);
        let dims = dims.map(|dims| dims.iter().map(|dim| dim.fixed().map(|dim| dim as usize)).collect());
        Port { name: name.into(), ty: Some(self.ty), dims, ..Port::default() }
    }

    pub fn dims_of_port(port: &Port) -> Option<Dims> {
        port.dims.as_ref().map(|dims| dims.iter().map(|dim| dim.map_or(Dim::Unknown, Dim::from)).collect())
    }

    /// The fact for a variable that may be either `self` or `other`, such as an output of If. Both must have the same
    /// type.
    pub fn either(&self, other: &Fact) -> Fact {
        match (self.is_vacant(), other.is_vacant()) {
            (true, true) => return self.clone(),
            (true, false) => return Fact::new(self.ty, other.dims.clone()),
            (false, true) => return Fact::new(self.ty, self.dims.clone()),
            (false, false) => {}
        }
        let common = |(a, b): (&Dim, &Dim)| if a == b { a.clone() } else { Dim::Unknown };
        let both = self.dims.as_ref().zip(other.dims.as_ref()).filter(|(a, b)| a.len() == b.len());
        Fact::new(self.ty, both.map(|(a, b)| a.iter().zip(b).map(common).collect()))
    }

    /// Validates a tensor's dims, and replaces each unknown one with a new symbol so that later nodes can track it.
    pub fn settled(mut self) -> Result<Fact> {
        let Some(dims) = self.dims.as_mut().filter(|_| self.ty.kind == Kind::Tensor) else { return Ok(self) };
        ensure!(
            dims.iter().all(|dim| dim.fixed().is_none_or(|dim| dim >= 0)),
            ShapeMismatch,
            "the result would have the dims {}",
            DisplayDims(dims)
        );
        crate::tensor::checked_count(
            &dims.iter().map(|dim| dim.fixed().map_or(1, |dim| dim as usize)).collect::<List<_>>(),
        )?;
        for dim in dims {
            *dim = dim.at_least_zero();
            if matches!(dim, Dim::Unknown) {
                *dim = Dim::fresh();
            }
        }
        check_headroom_after(self.memory()).map(|()| self)
    }
}

/// Why shape inference gave no result.
pub enum InferError {
    /// It needs information that is not available yet. This is not an error.
    Unknown,
    /// The inputs are invalid, so no run can succeed.
    Error(Error),
}

impl From<Error> for InferError {
    fn from(error: Error) -> Self {
        InferError::Error(error)
    }
}

/// A result of shape inference. Use `?` to give up on anything that is not known yet.
pub type Inferred<T> = Result<T, InferError>;

/// The dims of each output, or `None` if its rank is unknown. The last entry also applies to any further outputs.
pub type Shapes = SmallVec<[Option<Dims>; 1]>;

/// The result of shape inference when every output has the same dims.
pub fn output_dims(dims: impl IntoIterator<Item = Dim>) -> Inferred<Shapes> {
    Ok(smallvec::smallvec![Some(dims.into_iter().collect())])
}

/// The facts of a node's inputs, as shape inference sees them. Asking about an absent input is a bug, and panics.
pub struct Facts<'a> {
    facts: &'a [Option<&'a Fact>],
    /// The number of outputs that the node has.
    pub outputs: usize,
    read: Cell<Read>,
}

/// The set of inputs whose values shape inference read. It has one bit per input; the last bit covers all further
/// inputs.
#[derive(Clone, Copy, Default)]
pub struct Read(u64);

impl Read {
    pub fn has(self, input: usize) -> bool {
        self.0 >> input.min(63) & 1 == 1
    }
}

impl<'a> Facts<'a> {
    pub fn new(facts: &'a [Option<&'a Fact>], outputs: usize) -> Self {
        Facts { facts, outputs, read: Cell::default() }
    }

    pub fn len(&self) -> usize {
        self.facts.len()
    }

    pub fn has(&self, input: usize) -> bool {
        self.facts.get(input).is_some_and(Option::is_some)
    }

    fn fact(&self, input: usize) -> &'a Fact {
        self.facts[input].expect("the schema requires this input")
    }

    fn read(&self, input: usize) -> &'a Fact {
        self.read.set(Read(self.read.get().0 | 1 << input.min(63)));
        self.fact(input)
    }

    /// The inputs whose values have been read. Shape inference must be repeated when one of those values changes.
    pub fn read_so_far(&self) -> Read {
        self.read.get()
    }

    pub fn ty(&self, input: usize) -> Type {
        self.fact(input).ty
    }

    pub fn dtype(&self, input: usize) -> DType {
        self.ty(input).dtype
    }

    /// Checks the element type of an input, if it is present.
    pub fn check_type(&self, input: usize, types: Types) -> Result<()> {
        let allowed = !self.has(input) || types.has(self.dtype(input));
        allowed
            .then_some(())
            .ok_or_else(|| error!(TypeMismatch, "input {input} is {}, not one of: {types}", self.dtype(input)))
    }

    pub fn dims(&self, input: usize) -> Inferred<&'a [Dim]> {
        self.fact(input).dims.as_deref().ok_or(InferError::Unknown)
    }

    /// The result of shape inference when every output has the dims that these inputs, or their items, have in common.
    pub fn common_dims(&self, inputs: Range<usize>) -> Inferred<Shapes> {
        let common = self.facts[inputs].iter().flatten().map(|&fact| fact.clone()).reduce(|a, b| a.either(&b));
        Ok(smallvec::smallvec![common.and_then(|fact| fact.dims)])
    }

    /// An owned copy of an input's dims, for the caller to modify.
    pub fn own_dims(&self, input: usize) -> Inferred<Dims> {
        Ok(self.dims(input)?.iter().cloned().collect())
    }

    /// The dims of an input that must have rank `N`. They are all unknown if the rank is.
    pub fn ranked<const N: usize>(&self, input: usize) -> Inferred<[Dim; N]> {
        let Ok(dims) = self.dims(input) else { return Ok(std::array::from_fn(|_| Dim::Unknown)) };
        ensure!(
            dims.len() == N,
            ShapeMismatch,
            "input {input} has the dims {}, and must have {N} of them",
            DisplayDims(dims)
        );
        Ok(std::array::from_fn(|axis| dims[axis].clone()))
    }

    /// Checks the dims of an input, if it is present.
    pub fn expect_dims(&self, input: usize, expected: &[Dim]) -> Result<()> {
        let Some(dims) = self.has(input).then(|| self.dims(input).ok()).flatten() else { return Ok(()) };
        let fits =
            dims.len() == expected.len() && !dims.iter().zip(expected).any(|(dim, expected)| dim.differs(expected));
        ensure!(fits, ShapeMismatch, "input {input} has the dims {}, not {}", DisplayDims(dims), DisplayDims(expected));
        Ok(())
    }

    /// The value of an input, if it is known.
    pub fn tensor(&self, input: usize) -> Inferred<TensorRef<'a>> {
        self.read(input).tensor().ok_or(InferError::Unknown)
    }

    /// The elements of an integer tensor, such as a shape. Each may be symbolic or unknown.
    pub fn list(&self, input: usize) -> Inferred<Dims> {
        self.check_type(input, Types::INTEGERS.and(Types::BOOL))?;
        let fact = self.read(input);
        if let Some(len) = fact.tensor().map(TensorRef::len).filter(|&len| len > 2 * MAX_DIMS) {
            ensure!(
                len <= MAX_LIST_ITEMS,
                LimitExceeded,
                "input {input} lists {len} numbers, over the limit of {MAX_LIST_ITEMS}"
            );
            // Shape inference makes a few copies of the list.
            check_headroom(8 * len * size_of::<Dim>())?;
        }
        match (&fact.contents, fact.tensor()) {
            (Contents::Dims(dims), _) => Ok(dims.iter().cloned().collect()),
            (_, Some(tensor)) if tensor.dtype == DType::Bool => {
                Ok(tensor.stored::<u8>().iter().map(|&byte| Dim::Fixed((byte != 0).into())).collect())
            }
            (_, Some(tensor)) => Ok(tensor.ints()?.into_iter().map(Dim::Fixed).collect()),
            _ => match super::product(self.dims(input)?) {
                Dim::Fixed(len) if len as usize <= 2 * MAX_DIMS => Ok(smallvec::smallvec![Dim::Unknown; len as usize]),
                _ => Err(InferError::Unknown),
            },
        }
    }

    /// Like [`Facts::list`], but only for a scalar or a short 1-D tensor. For use in
    /// [`Operator::contents`](super::Operator::contents).
    pub fn short_list(&self, input: usize) -> Inferred<Dims> {
        match self.dims(input)? {
            [] => self.list(input),
            [Dim::Fixed(len)] if *len as usize <= 2 * MAX_DIMS => self.list(input),
            _ => Err(InferError::Unknown),
        }
    }

    /// The value of a single-element integer tensor. It may be symbolic or unknown.
    pub fn count(&self, input: usize) -> Inferred<Dim> {
        match self.list(input) {
            Ok(list) if list.len() == 1 => Ok(list[0].clone()),
            Ok(list) => {
                Err(error!(ShapeMismatch, "input {input} must be a single value, and has {}", list.len()).into())
            }
            Err(InferError::Unknown) => Ok(Dim::Unknown),
            Err(error) => Err(error),
        }
    }

    /// The elements of an integer tensor, if all of them are known numbers.
    pub fn ints(&self, input: usize) -> Inferred<List<i64>> {
        self.list(input)?.iter().map(Dim::fixed).collect::<Option<_>>().ok_or(InferError::Unknown)
    }

    pub fn optional_ints(&self, input: usize) -> Inferred<Option<List<i64>>> {
        self.has(input).then(|| self.ints(input)).transpose()
    }
}
