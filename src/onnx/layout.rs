//! The field layout of ONNX's messages, for walking a protobuf without decoding it.

use prost::bytes::Bytes;

use super::proto;

/// One for each of the messages in [`proto`].
#[derive(Clone, Copy, PartialEq)]
pub enum Message {
    Model,
    Function,
    Graph,
    Node,
    Attribute,
    Tensor,
    SparseTensor,
    ValueInfo,
    Type,
    TensorType,
    Container,
    MapType,
    TensorShape,
    /// A message of two fields: an opset import, a key-value entry or a dim.
    Pair,
}

#[derive(Clone, Copy)]
pub enum Field {
    Message(Message),
    /// A list of variable names.
    Names,
    Strings,
    /// A list of integers, with the size of one in memory. In the file, each may take a single byte.
    Varints(usize),
    /// A list of floats, as large in memory as in the file.
    Floats,
    /// A field that needs no allocation.
    Other,
}

impl Message {
    pub fn field(self, tag: u32) -> Field {
        use Message::*;

        Field::Message(match (self, tag) {
            (Model, 7) | (Attribute, 6) => Graph,
            (Model, 25) => Function,
            (Graph, 1) | (Function, 7) => Node,
            (Node, 5) | (Function, 11) => Attribute,
            (Graph | Attribute, 5) | (SparseTensor, 1 | 2) => Tensor,
            (Graph, 15) | (Attribute, 22) => SparseTensor,
            (Graph, 11 | 12) => ValueInfo,
            (ValueInfo | MapType, 2) | (Attribute, 14) | (Container, 1) => Type,
            (Type, 1) => TensorType,
            (Type, 4 | 9) => Container,
            (Type, 5) => MapType,
            (TensorType, 2) => TensorShape,
            (Model, 8 | 14) | (Function, 9) | (Tensor, 13) | (TensorShape, 1) => Pair,
            (Node, 1 | 2) | (Function, 4 | 5) => return Field::Names,
            (Attribute, 9) | (Tensor, 6) => return Field::Strings,
            (Attribute, 8) | (Tensor, 1 | 7 | 11) | (SparseTensor, 3) => return Field::Varints(size_of::<i64>()),
            (Tensor, 5) => return Field::Varints(size_of::<i32>()),
            (Attribute, 7) | (Tensor, 4 | 10) => return Field::Floats,
            _ => return Field::Other,
        })
    }

    pub fn may_hold_weights(self) -> bool {
        use Message::*;

        matches!(self, Function | Graph | Node | Attribute | Tensor)
    }

    /// The size of the decoded struct, excluding its repeated fields.
    pub fn size(self) -> usize {
        match self {
            Message::Model => size_of::<proto::Model>(),
            Message::Function => size_of::<proto::Function>(),
            Message::Graph => size_of::<proto::Graph>(),
            Message::Node => size_of::<proto::Node>(),
            Message::Attribute => size_of::<proto::Attribute>(),
            Message::Tensor => size_of::<proto::Tensor>(),
            Message::SparseTensor => size_of::<proto::SparseTensor>(),
            Message::ValueInfo => size_of::<proto::ValueInfo>(),
            Message::Type => size_of::<proto::Type>(),
            Message::Pair => 2 * size_of::<Bytes>(),
            // These are stored inline in their parent.
            Message::TensorType | Message::Container | Message::MapType | Message::TensorShape => 0,
        }
    }
}
