//! What a model's variable can hold: a tensor, a sequence, a map, or nothing.

mod sequence;

use std::fmt;
use std::sync::Arc;

pub use sequence::Sequence;

use super::{Budget, DType, Tensor, Types};
use crate::error::{Result, bail, ensure};

/// How a variable holds its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// In a tensor.
    Tensor,
    /// In a sequence of tensors.
    Sequence,
    /// As the values of a map, whose keys are of this type.
    Map(DType),
    /// In a sequence of such maps.
    MapSequence(DType),
}

/// The type of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    /// The kind of container.
    pub kind: Kind,
    /// The element type.
    pub dtype: DType,
}

impl From<DType> for Type {
    fn from(dtype: DType) -> Self {
        Type { kind: Kind::Tensor, dtype }
    }
}

impl Type {
    /// The type of a sequence of values of this type.
    pub(crate) fn sequence(self) -> Result<Type> {
        match self.kind {
            Kind::Tensor => Ok(Type { kind: Kind::Sequence, ..self }),
            Kind::Map(keys) => Ok(Type { kind: Kind::MapSequence(keys), ..self }),
            _ => bail!(Unsupported, "a sequence of sequences is not supported"),
        }
    }

    /// The type of the items of a sequence of this type.
    pub(crate) fn item(self) -> Result<Type> {
        match self.kind {
            Kind::Sequence => Ok(self.dtype.into()),
            Kind::MapSequence(keys) => Ok(Type { kind: Kind::Map(keys), ..self }),
            _ => bail!(TypeMismatch, "expected a sequence, found {self}"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Tensor => write!(f, "{}", self.dtype),
            Kind::Sequence => write!(f, "sequence of {}", self.dtype),
            Kind::Map(keys) => write!(f, "map from {keys} to {}", self.dtype),
            Kind::MapSequence(keys) => write!(f, "sequence of maps from {keys} to {}", self.dtype),
        }
    }
}

/// The value of a variable. Clones share its memory.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Value {
    /// A tensor.
    Tensor(Tensor),
    /// A sequence.
    Sequence(Sequence),
    /// A map.
    Map(Map),
    /// An optional without a value. One with a value is just that value.
    #[default]
    None,
}

/// Keys and their values, as two lists of the same length.
#[derive(Clone, Debug)]
pub struct Map(Arc<[Tensor; 2]>);

impl Value {
    /// Its type; an empty optional has none.
    pub fn ty(&self) -> Option<Type> {
        match self {
            Value::Tensor(tensor) => Some(tensor.dtype().into()),
            Value::Sequence(sequence) => Some(sequence.ty()),
            Value::Map(map) => Some(Type { kind: Kind::Map(map.keys().dtype()), dtype: map.values().dtype() }),
            Value::None => None,
        }
    }

    /// Describes the value's type for an error message.
    pub(crate) fn describe(&self) -> String {
        self.ty().map_or("an empty optional".into(), |ty| ty.to_string())
    }

    /// The value as a tensor, or an error if it is of another kind.
    pub fn as_tensor(&self) -> Result<&Tensor> {
        let Value::Tensor(tensor) = self else { bail!(TypeMismatch, "expected a tensor, found {}", self.describe()) };
        Ok(tensor)
    }

    /// The value as a sequence, or an error if it is of another kind.
    pub fn as_sequence(&self) -> Result<&Sequence> {
        let Value::Sequence(items) = self else {
            bail!(TypeMismatch, "expected a sequence, found {}", self.describe())
        };
        Ok(items)
    }

    /// The value as a map, or an error if it is of another kind.
    pub fn as_map(&self) -> Result<&Map> {
        let Value::Map(map) = self else { bail!(TypeMismatch, "expected a map, found {}", self.describe()) };
        Ok(map)
    }

    /// This value, or a copy if it is a view. Sequences and maps never hold views.
    pub(crate) fn owned(&self, budget: &Budget) -> Result<Value> {
        if let Value::Tensor(tensor) = self { tensor.owned(budget).map(Value::Tensor) } else { Ok(self.clone()) }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Value::Tensor(tensor)
    }
}

impl From<Sequence> for Value {
    fn from(sequence: Sequence) -> Self {
        Value::Sequence(sequence)
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Value::Map(map)
    }
}

impl Map {
    /// A map from two tensors of one dim each. Keys are integers or strings; views are copied.
    pub fn new(keys: &Tensor, values: &Tensor) -> Result<Map> {
        let allowed = Types::INTEGERS.and(Types::STRING).has(keys.dtype());
        ensure!(allowed, TypeMismatch, "a map's keys are integers or strings, not {}", keys.dtype());
        let paired = keys.dims().len() == 1 && keys.dims() == values.dims();
        ensure!(paired, ShapeMismatch, "a map needs two lists of one length, not {keys:?} and {values:?}");
        Ok(Map(Arc::new([keys.owned(&Budget::default())?, values.owned(&Budget::default())?])))
    }

    /// Its keys.
    pub fn keys(&self) -> &Tensor {
        &self.0[0]
    }

    /// The value of each key.
    pub fn values(&self) -> &Tensor {
        &self.0[1]
    }
}
