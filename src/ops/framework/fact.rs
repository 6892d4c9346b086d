//! What is known of a variable, and how an inference rule asks for it.

use std::cell::Cell;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Dim, Dims, Shown, dims_of};
use crate::error::{Error, Result, ensure, error};
use crate::graph::{Constant, Port};
use crate::limits::{MAX_DIMS, MAX_LIST_ITEMS};
use crate::tensor::{DType, Kind, List, Tensor, TensorRef, Type, Types, expect_room, expect_room_after};

#[derive(Clone, Debug)]
pub struct Fact {
    pub ty: Type,
    /// `None` where the rank is unknown. Of a sequence, what all its items have in common.
    pub dims: Option<Dims>,
    pub contents: Contents,
}

#[derive(Clone, Debug)]
pub enum Contents {
    Unknown,
    Constant(Constant),
    /// The few integers of a tensor of one dim or none.
    Dims(Vec<Dim>),
    /// Its value in the run under way.
    Tensor(Tensor),
    /// A sequence without items, or an optional without a value, which is at odds with no dims.
    Vacant,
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

    pub fn fixed_dims(&self) -> Option<List<usize>> {
        self.dims.as_ref()?.iter().map(|dim| usize::try_from(dim.fixed()?).ok()).collect()
    }

    pub fn constant(&self) -> Option<&Constant> {
        if let Contents::Constant(constant) = &self.contents { Some(constant) } else { None }
    }

    pub fn tensor(&self) -> Option<TensorRef<'_>> {
        match &self.contents {
            Contents::Constant(constant) => constant.loaded().map(Tensor::dense),
            Contents::Tensor(tensor) => Some(tensor.dense()),
            _ => None,
        }
    }

    /// Its value, if it is known and has one element.
    pub fn single(&self) -> Option<f64> {
        self.tensor().filter(|tensor| tensor.len() == 1)?.float().ok()
    }

    /// About the bytes of its dims, and of its elements if those are dims too.
    pub fn memory(&self) -> usize {
        let elements = if let Contents::Dims(elements) = &self.contents { &elements[..] } else { &[] };
        self.dims.iter().flatten().chain(elements).map(Dim::memory).sum()
    }

    pub fn is_vacant(&self) -> bool {
        matches!(self.contents, Contents::Vacant)
    }

    /// What a caller is told of it.
    pub fn port(&self, name: &str) -> Port {
        let dims = self.dims.as_ref().filter(|_| self.ty.kind == Kind::Tensor);
        let dims = dims.map(|dims| dims.iter().map(|dim| dim.fixed().map(|dim| dim as usize)).collect());
        Port { name: name.into(), ty: Some(self.ty), dims, ..Port::default() }
    }

    pub fn dims_of_port(port: &Port) -> Option<Dims> {
        port.dims.as_ref().map(|dims| dims.iter().map(|dim| dim.map_or(Dim::Unknown, Dim::from)).collect())
    }

    /// What holds of a variable that is either this or `other`, of the same type.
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

    /// Checks a tensor's dims, and gives each unknown one a symbol, so that it can be followed.
    pub fn settled(mut self) -> Result<Fact> {
        let Some(dims) = self.dims.as_mut().filter(|_| self.ty.kind == Kind::Tensor) else { return Ok(self) };
        ensure!(
            dims.iter().all(|dim| dim.fixed().is_none_or(|dim| dim >= 0)),
            ShapeMismatch,
            "the result would have the dims {}",
            Shown(dims)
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
        expect_room_after(self.memory()).map(|()| self)
    }
}

/// Why a rule gave no answer.
pub enum Unsettled {
    /// It needs more than is known.
    Unknown,
    /// No run can succeed.
    Error(Error),
}

impl From<Error> for Unsettled {
    fn from(error: Error) -> Self {
        Unsettled::Error(error)
    }
}

pub type Inferred<T> = Result<T, Unsettled>;

/// The dims of each output, or `None` where its rank is unknown. Outputs past the end are like the last.
pub type Shapes = SmallVec<[Option<Dims>; 1]>;

/// Says that every output has these dims.
pub fn one(dims: impl IntoIterator<Item = Dim>) -> Inferred<Shapes> {
    Ok(smallvec::smallvec![Some(dims.into_iter().collect())])
}

/// The facts of a node's inputs. Asking for one that is absent is a bug, and panics.
pub struct Facts<'a> {
    facts: &'a [Option<&'a Fact>],
    /// How many outputs the node has.
    pub outputs: usize,
    read: Cell<Read>,
}

/// The inputs whose elements a rule asked for: a bit for each, the last standing for all further ones.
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

    pub fn read_so_far(&self) -> Read {
        self.read.get()
    }

    pub fn ty(&self, input: usize) -> Type {
        self.fact(input).ty
    }

    pub fn dtype(&self, input: usize) -> DType {
        self.ty(input).dtype
    }

    /// Checks the element type of an input, if that is present.
    pub fn expect_type(&self, input: usize, types: Types) -> Result<()> {
        let allowed = !self.has(input) || types.has(self.dtype(input));
        allowed
            .then_some(())
            .ok_or_else(|| error!(TypeMismatch, "input {input} is {}, not one of: {types}", self.dtype(input)))
    }

    pub fn dims(&self, input: usize) -> Inferred<&'a [Dim]> {
        self.fact(input).dims.as_deref().ok_or(Unsettled::Unknown)
    }

    /// Says that every output has the dims that these inputs, or their items, have in common.
    pub fn common_dims(&self, inputs: Range<usize>) -> Inferred<Shapes> {
        let common = self.facts[inputs].iter().flatten().map(|&fact| fact.clone()).reduce(|a, b| a.either(&b));
        Ok(smallvec::smallvec![common.and_then(|fact| fact.dims)])
    }

    /// A copy of the dims, to be changed.
    pub fn own_dims(&self, input: usize) -> Inferred<Dims> {
        Ok(self.dims(input)?.iter().cloned().collect())
    }

    /// The dims of an input that must have `N` of them.
    pub fn ranked<const N: usize>(&self, input: usize) -> Inferred<[Dim; N]> {
        let Ok(dims) = self.dims(input) else { return Ok(std::array::from_fn(|_| Dim::Unknown)) };
        ensure!(
            dims.len() == N,
            ShapeMismatch,
            "input {input} has the dims {}, and must have {N} of them",
            Shown(dims)
        );
        Ok(std::array::from_fn(|axis| dims[axis].clone()))
    }

    /// Checks the dims of an input, if that is present.
    pub fn expect_dims(&self, input: usize, expected: &[Dim]) -> Result<()> {
        let Some(dims) = self.has(input).then(|| self.dims(input).ok()).flatten() else { return Ok(()) };
        let fits =
            dims.len() == expected.len() && !dims.iter().zip(expected).any(|(dim, expected)| dim.differs(expected));
        ensure!(fits, ShapeMismatch, "input {input} has the dims {}, not {}", Shown(dims), Shown(expected));
        Ok(())
    }

    pub fn tensor(&self, input: usize) -> Inferred<TensorRef<'a>> {
        self.read(input).tensor().ok_or(Unsettled::Unknown)
    }

    /// The elements of a list of integers, such as a shape, each as far as it is known.
    pub fn list(&self, input: usize) -> Inferred<Dims> {
        self.expect_type(input, Types::INTEGERS.and(Types::BOOL))?;
        let fact = self.read(input);
        if let Some(len) = fact.tensor().map(TensorRef::len).filter(|&len| len > 2 * MAX_DIMS) {
            ensure!(
                len <= MAX_LIST_ITEMS,
                LimitExceeded,
                "input {input} lists {len} numbers, over the limit of {MAX_LIST_ITEMS}"
            );
            // Rules make a few more lists of this one.
            expect_room(8 * len * size_of::<Dim>())?;
        }
        match (&fact.contents, fact.tensor()) {
            (Contents::Dims(dims), _) => Ok(dims.iter().cloned().collect()),
            (_, Some(tensor)) if tensor.dtype == DType::Bool => {
                Ok(tensor.stored::<u8>().iter().map(|&byte| Dim::Fixed((byte != 0).into())).collect())
            }
            (_, Some(tensor)) => Ok(tensor.ints()?.into_iter().map(Dim::Fixed).collect()),
            _ => match super::product(self.dims(input)?) {
                Dim::Fixed(len) if len as usize <= 2 * MAX_DIMS => Ok(smallvec::smallvec![Dim::Unknown; len as usize]),
                _ => Err(Unsettled::Unknown),
            },
        }
    }

    /// As [`Facts::list`], for [`Operator::contents`](super::Operator::contents): only of a short list or a scalar.
    pub fn short_list(&self, input: usize) -> Inferred<Dims> {
        match self.dims(input)? {
            [] => self.list(input),
            [Dim::Fixed(len)] if *len as usize <= 2 * MAX_DIMS => self.list(input),
            _ => Err(Unsettled::Unknown),
        }
    }

    /// The one element of an integer tensor, as far as it is known.
    pub fn count(&self, input: usize) -> Inferred<Dim> {
        match self.list(input) {
            Ok(list) if list.len() == 1 => Ok(list[0].clone()),
            Ok(list) => {
                Err(error!(ShapeMismatch, "input {input} must be a single value, and has {}", list.len()).into())
            }
            Err(Unsettled::Unknown) => Ok(Dim::Unknown),
            Err(error) => Err(error),
        }
    }

    /// The elements of a list of integers, all of them known.
    pub fn ints(&self, input: usize) -> Inferred<List<i64>> {
        self.list(input)?.iter().map(Dim::fixed).collect::<Option<_>>().ok_or(Unsettled::Unknown)
    }

    pub fn optional_ints(&self, input: usize) -> Inferred<Option<List<i64>>> {
        self.has(input).then(|| self.ints(input)).transpose()
    }
}
