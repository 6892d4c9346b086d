//! Reads node attributes other than subgraphs, and resolves attribute references inside functions.

use std::sync::Arc;

use prost::bytes::Bytes;

use super::proto::{self, kind, text};
use super::{TensorReader, ports};
use crate::error::{Error, Result, bail, ensure, error};
use crate::graph::Attribute;
use crate::tensor::{Budget, Text, check_headroom};

/// An attribute with the name that its node uses for it. For a resolved reference, that is not the proto's name.
pub type NamedAttribute<'a> = (&'a [u8], &'a proto::Attribute);

/// The attributes of a function call, followed by the function's defaults for the others. Sorted by name.
pub struct CallAttributes<'a>(Vec<NamedAttribute<'a>>);

impl<'a> CallAttributes<'a> {
    pub fn new(mut attributes: Vec<NamedAttribute<'a>>, function: &'a proto::Function) -> Self {
        attributes.extend(function.attribute_defaults.iter().map(|attribute| (&attribute.name[..], attribute)));
        attributes.sort_by_key(|&(name, _)| name);
        attributes.dedup_by_key(|&mut (name, _)| name);
        CallAttributes(attributes)
    }

    fn get(&self, name: &[u8]) -> Option<&'a proto::Attribute> {
        self.0.binary_search_by_key(&name, |&(name, _)| name).ok().map(|index| self.0[index].1)
    }
}

/// A node's attributes, with each reference replaced by the call's value. A reference to an attribute that the call
/// lacks is dropped.
pub fn resolve<'a>(node: &'a proto::Node, call: Option<&CallAttributes<'a>>) -> Result<Vec<NamedAttribute<'a>>> {
    let mut attributes = Vec::new();
    for attribute in &node.attribute {
        let value = match call {
            _ if attribute.reference.is_empty() => Some(attribute),
            Some(call) => call.get(&attribute.reference),
            None => {
                bail!(InvalidModel, "the attribute {:?} is a reference, outside any function", text(&attribute.name))
            }
        };
        attributes.extend(value.map(|value| (&attribute.name[..], value)));
    }
    Ok(attributes)
}

pub fn no_value() -> Error {
    error!(InvalidModel, "it has no value")
}

pub fn value(proto: &proto::Attribute, tensor_reader: &TensorReader) -> Result<Attribute> {
    let string = proto.string.as_deref().unwrap_or_default();
    check_headroom(size_of_val(&*proto.floats) + size_of_val(&*proto.ints) + size_of_val(&*proto.strings))?;
    Ok(match kind_of(proto)? {
        kind::FLOAT => Attribute::Float(proto.float.unwrap_or_default()),
        kind::INT => Attribute::Int(proto.int.unwrap_or_default()),
        kind::STRING => Attribute::Text(Text::copied(string, &Budget::default())?),
        kind::FLOATS => Attribute::Floats(proto.floats[..].into()),
        kind::INTS => Attribute::Ints(proto.ints[..].into()),
        kind::STRINGS => Attribute::Texts(texts(&proto.strings)?),
        kind::TENSOR => Attribute::Tensor(tensor_reader.dense(proto.tensor.as_ref().ok_or_else(no_value)?)?),
        kind::SPARSE_TENSOR => {
            Attribute::Tensor(tensor_reader.sparse(proto.sparse_tensor.as_ref().ok_or_else(no_value)?)?)
        }
        kind::TYPE => ports::type_of(proto.ty.as_ref().ok_or_else(no_value)?)
            .map_or(Attribute::Other("an unsupported type"), Attribute::Type),
        kind::UNDEFINED => return Err(no_value()),
        _ => Attribute::Other("a list of tensors, graphs or types"),
    })
}

/// Repeats of the first few distinct strings share memory, because a tree ensemble has a mode string for each node.
fn texts(strings: &[Bytes]) -> Result<Arc<[Text]>> {
    const MAX_SHARED: usize = 8;

    let mut texts: Arc<[Text]> = strings.iter().map(|_| Text::default()).collect();
    let mut shared: Vec<Text> = Vec::new();
    for (text, bytes) in Arc::make_mut(&mut texts).iter_mut().zip(strings) {
        if let Some(same) = shared.iter().find(|text| text.as_bytes() == bytes) {
            text.clone_from(same);
        } else {
            *text = Text::copied(bytes, &Budget::default())?;
            shared.extend((shared.len() < MAX_SHARED).then(|| text.clone()));
        }
    }
    Ok(texts)
}

/// The attribute's type. The oldest files do not state it, so it is then deduced from the field that is set.
pub fn kind_of(proto: &proto::Attribute) -> Result<i32> {
    let values = [
        (proto.float.is_some(), kind::FLOAT),
        (proto.int.is_some(), kind::INT),
        (proto.string.is_some(), kind::STRING),
        (proto.tensor.is_some(), kind::TENSOR),
        (proto.graph.is_some(), kind::GRAPH),
        (!proto.floats.is_empty(), kind::FLOATS),
        (!proto.ints.is_empty(), kind::INTS),
        (!proto.strings.is_empty(), kind::STRINGS),
    ];
    let mut present_kinds = values.into_iter().filter(|&(present, _)| present).map(|(_, kind)| kind).peekable();
    if proto.kind == kind::UNDEFINED {
        return Ok(present_kinds.next().unwrap_or(kind::UNDEFINED));
    }
    // Protobuf may omit a zero or an empty list, so having no value is fine. A value of another type is not.
    let agrees = present_kinds.peek().is_none() || present_kinds.any(|kind| kind == proto.kind);
    ensure!(agrees, InvalidModel, "its value is not of the type that it states");
    Ok(proto.kind)
}
