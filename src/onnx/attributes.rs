//! Attributes, other than graphs, and those that a function takes from its call.

use std::sync::Arc;

use prost::bytes::Bytes;

use super::proto::{self, kind, text};
use super::{Weights, ports};
use crate::error::{Error, Result, bail, ensure, error};
use crate::graph::Attribute;
use crate::tensor::{Budget, Text, expect_room};

/// An attribute under the name that a node or a call gives it.
pub type Given<'a> = (&'a [u8], &'a proto::Attribute);

/// The attributes of a call and its function's defaults, sorted by name.
pub struct Call<'a>(Vec<Given<'a>>);

impl<'a> Call<'a> {
    pub fn new(mut given: Vec<Given<'a>>, function: &'a proto::Function) -> Self {
        given.extend(function.attribute_defaults.iter().map(|attribute| (&attribute.name[..], attribute)));
        given.sort_by_key(|&(name, _)| name);
        given.dedup_by_key(|&mut (name, _)| name);
        Call(given)
    }

    fn get(&self, name: &[u8]) -> Option<&'a proto::Attribute> {
        self.0.binary_search_by_key(&name, |&(name, _)| name).ok().map(|index| self.0[index].1)
    }
}

/// A node's attributes, with references replaced by those of the call. One that the call lacks is left out.
pub fn given<'a>(node: &'a proto::Node, call: Option<&Call<'a>>) -> Result<Vec<Given<'a>>> {
    let mut given = Vec::new();
    for attribute in &node.attribute {
        let value = match call {
            _ if attribute.reference.is_empty() => Some(attribute),
            Some(call) => call.get(&attribute.reference),
            None => {
                bail!(InvalidModel, "the attribute {:?} is a reference, outside any function", text(&attribute.name))
            }
        };
        given.extend(value.map(|value| (&attribute.name[..], value)));
    }
    Ok(given)
}

pub fn no_value() -> Error {
    error!(InvalidModel, "it has no value")
}

pub fn value(proto: &proto::Attribute, weights: &Weights) -> Result<Attribute> {
    let string = proto.string.as_deref().unwrap_or_default();
    expect_room(size_of_val(&*proto.floats) + size_of_val(&*proto.ints) + size_of_val(&*proto.strings))?;
    Ok(match kind_of(proto)? {
        kind::FLOAT => Attribute::Float(proto.float.unwrap_or_default()),
        kind::INT => Attribute::Int(proto.int.unwrap_or_default()),
        kind::STRING => Attribute::Text(Text::copied(string, &Budget::default())?),
        kind::FLOATS => Attribute::Floats(proto.floats[..].into()),
        kind::INTS => Attribute::Ints(proto.ints[..].into()),
        kind::STRINGS => Attribute::Texts(texts(&proto.strings)?),
        kind::TENSOR => Attribute::Tensor(weights.dense(proto.tensor.as_ref().ok_or_else(no_value)?)?),
        kind::SPARSE_TENSOR => Attribute::Tensor(weights.sparse(proto.sparse_tensor.as_ref().ok_or_else(no_value)?)?),
        kind::TYPE => ports::type_of(proto.ty.as_ref().ok_or_else(no_value)?)
            .map_or(Attribute::Other("an unsupported type"), Attribute::Type),
        kind::UNDEFINED => return Err(no_value()),
        _ => Attribute::Other("a list of tensors, graphs or types"),
    })
}

/// Those that repeat one of the first few share its memory: a forest has a word for each node.
fn texts(strings: &[Bytes]) -> Result<Arc<[Text]>> {
    const MAX_SHARED: usize = 8;

    let (mut texts, mut shared): (Arc<[Text]>, Vec<Text>) =
        (strings.iter().map(|_| Text::default()).collect(), Vec::new());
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

/// The oldest files leave an attribute's kind to be told from its value.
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
    let mut held = values.into_iter().filter(|&(present, _)| present).map(|(_, kind)| kind).peekable();
    if proto.kind == kind::UNDEFINED {
        return Ok(held.next().unwrap_or(kind::UNDEFINED));
    }
    // A zero or an empty list may be left out, but must not stand in for a value of another kind.
    let agrees = held.peek().is_none() || held.any(|kind| kind == proto.kind);
    ensure!(agrees, InvalidModel, "its value is not of the type that it states");
    Ok(proto.kind)
}
