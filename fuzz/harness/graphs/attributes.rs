//! Changes to a node's attributes.

use super::super::Chance;
use super::proto::{Attribute, Node, kind};
use super::{EXAMPLES, tensors};

pub fn mutate(node: &mut Node, chance: &mut Chance) {
    if node.attribute.is_empty() || chance.percent(40) {
        // Other nodes of the operator show which attributes it has, and the words that they may be.
        let peers = if chance.percent(85) { EXAMPLES.get(&node.op_type) } else { chance.among(EXAMPLES.values()) };
        let peer = peers.map(|peers| chance.one_of(peers));
        let Some(mut borrowed) = peer.and_then(|peer| chance.among(&peer.attribute)).cloned() else { return };
        if chance.percent(50) {
            change(&mut borrowed, chance);
        }
        node.attribute.retain(|attribute| attribute.name != borrowed.name);
        return node.attribute.push(borrowed);
    }
    let at = chance.below(node.attribute.len());
    if chance.percent(10) { drop(node.attribute.remove(at)) } else { change(&mut node.attribute[at], chance) }
}

fn change(attribute: &mut Attribute, chance: &mut Chance) {
    if chance.percent(2) {
        attribute.kind = chance.below(15) as i32;
    }
    match attribute.kind {
        kind::INT if attribute.name == "to" || attribute.name.ends_with(b"type") => {
            attribute.int = Some(tensors::any_type(chance) as i64);
        }
        kind::INT => attribute.int = Some(chance.int(attribute.int.unwrap_or(0))),
        kind::FLOAT => attribute.float = Some(chance.float() as f32),
        kind::STRING => attribute.string = Some(chance.text(attribute.string.as_deref().unwrap_or_default()).into()),
        kind::INTS => chance.edit(&mut attribute.ints, |chance, &old| chance.int(old)),
        kind::FLOATS => chance.edit(&mut attribute.floats, |chance, _| chance.float() as f32),
        kind::STRINGS => chance.edit(&mut attribute.strings, |chance, old| chance.text(old).into()),
        kind::TENSOR => tensors::change(attribute.tensor.get_or_insert_default(), chance),
        _ => {}
    }
}

pub fn int(name: &'static str, value: i64) -> Attribute {
    Attribute { name: name.into(), kind: kind::INT, int: Some(value), ..Default::default() }
}
