//! The attributes of a node.

use std::sync::Arc;

use super::{Constant, Graph, VariableId};
use crate::tensor::{DType, Tensor, Text, Type};

#[derive(Clone, Debug)]
pub enum Attribute {
    Float(f32),
    Int(i64),
    Text(Text),
    Floats(Arc<[f32]>),
    Ints(Arc<[i64]>),
    Texts(Arc<[Text]>),
    Tensor(Constant),
    Graph(Subgraph),
    Type(Type),
    /// A kind of attribute that no built-in operator takes, with its description for messages.
    Other(&'static str),
}

/// Floats are compared bit for bit, since 0.0 and -0.0 can give different results.
impl PartialEq for Attribute {
    fn eq(&self, other: &Self) -> bool {
        use Attribute::*;

        match (self, other) {
            (Float(a), Float(b)) => a.to_bits() == b.to_bits(),
            (Floats(a), Floats(b)) => bytemuck::cast_slice::<_, u32>(a) == bytemuck::cast_slice::<_, u32>(b),
            (Int(a), Int(b)) => a == b,
            (Text(a), Text(b)) => a == b,
            (Ints(a), Ints(b)) => a == b,
            (Texts(a), Texts(b)) => a == b,
            (Tensor(a), Tensor(b)) => a == b,
            (Graph(a), Graph(b)) => a == b,
            (Type(a), Type(b)) => a == b,
            (Other(a), Other(b)) => a == b,
            _ => false,
        }
    }
}

/// A graph attribute, such as an If's branch or a Loop's body.
#[derive(Clone, Debug)]
pub struct Subgraph {
    pub graph: Arc<Graph>,
    /// The outer graph's variables that the subgraph reads. They are passed as its last inputs.
    pub captures: Vec<VariableId>,
}

impl PartialEq for Subgraph {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.graph, &other.graph) && self.captures == other.captures
    }
}

impl Attribute {
    /// Describes the attribute's type, for error messages.
    pub fn kind(&self) -> &'static str {
        match self {
            Attribute::Float(_) => "a float",
            Attribute::Int(_) => "an integer",
            Attribute::Text(_) => "a string",
            Attribute::Floats(_) => "a list of floats",
            Attribute::Ints(_) => "a list of integers",
            Attribute::Texts(_) => "a list of strings",
            Attribute::Tensor(_) => "a tensor",
            Attribute::Graph(_) => "a graph",
            Attribute::Type(_) => "a type",
            Attribute::Other(kind) => kind,
        }
    }

    /// The size of the value once loaded. Subgraphs count as 0, because they are measured separately.
    pub fn bytes(&self) -> usize {
        match self {
            Attribute::Text(text) => text.as_bytes().len(),
            Attribute::Floats(values) => size_of_val(&**values),
            Attribute::Ints(values) => size_of_val(&**values),
            Attribute::Texts(texts) => size_of_val(&**texts) + Text::total_bytes(texts),
            Attribute::Tensor(constant) => constant.bytes().max(constant.memory()),
            _ => 0,
        }
    }
}

macro_rules! conversions {
    ($($type:ty => |$value:ident| $attribute:expr,)*) => {$(
        impl From<$type> for Attribute {
            fn from($value: $type) -> Self {
                $attribute
            }
        }
    )*};
}

conversions! {
    f32 => |value| Attribute::Float(value),
    i64 => |value| Attribute::Int(value),
    i32 => |value| Attribute::Int(value.into()),
    usize => |value| Attribute::Int(value as i64),
    bool => |value| Attribute::Int(value.into()),
    DType => |value| Attribute::Int(value as i64),
    &str => |value| Attribute::Text(value.into()),
    Vec<i64> => |values| Attribute::Ints(values.into()),
    Tensor => |value| Attribute::Tensor(value.into()),
}

impl<const N: usize> From<[i64; N]> for Attribute {
    fn from(values: [i64; N]) -> Self {
        Attribute::Ints(values.into())
    }
}

/// Attributes by name, sorted so that equal sets compare equal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(Vec<(String, Attribute)>);

impl Attributes {
    /// Fails with the name of a duplicate attribute.
    pub fn new(mut all: Vec<(String, Attribute)>) -> Result<Self, String> {
        all.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        match all.windows(2).position(|pair| pair[0].0 == pair[1].0) {
            Some(duplicate) => Err(all.swap_remove(duplicate).0),
            None => Ok(Attributes(all)),
        }
    }

    /// Drops attributes whose names start with `__`. Tools annotate nodes with these, and ONNX ignores them.
    pub fn without_annotations(&self) -> Self {
        Attributes(self.0.iter().filter(|(name, _)| !name.starts_with("__")).cloned().collect())
    }

    pub fn get(&self, name: &str) -> Option<&Attribute> {
        self.position(name).map(|index| &self.0[index].1)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.search(name).ok()
    }

    fn search(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(other, _)| other.as_str().cmp(name))
    }

    /// Adds or replaces an attribute.
    pub fn with(mut self, name: &str, value: impl Into<Attribute>) -> Self {
        match self.search(name) {
            Ok(index) => self.0[index].1 = value.into(),
            Err(index) => self.0.insert(index, (name.into(), value.into())),
        }
        self
    }

    pub fn remove(&mut self, name: &str) -> Option<Attribute> {
        self.position(name).map(|index| self.0.remove(index).1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Attribute)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn subgraphs(&self) -> impl Iterator<Item = &Subgraph> {
        self.0
            .iter()
            .filter_map(|(_, value)| if let Attribute::Graph(subgraph) = value { Some(subgraph) } else { None })
    }
}
