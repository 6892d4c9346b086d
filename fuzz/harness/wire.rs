//! Changes to a protobuf message of any schema, which keep the lengths around them right.

use prost::encoding::{decode_varint, encode_varint};

use super::Chance;

#[derive(Clone, Default)]
struct Field {
    key: u64,
    /// As on the wire, but without a length.
    value: Vec<u8>,
}

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED32: u64 = 5;

fn parse(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = decode_varint(&mut bytes).ok().filter(|key| key >> 3 > 0)?;
        let len = match key & 7 {
            VARINT => bytes.iter().position(|&byte| byte < 0x80)? + 1,
            FIXED64 => 8,
            DELIMITED => usize::try_from(decode_varint(&mut bytes).ok()?).ok()?,
            FIXED32 => 4,
            _ => return None,
        };
        fields.push(Field { key, value: bytes.split_off(..len)?.to_vec() });
    }
    (!fields.is_empty()).then_some(fields)
}

fn encode(fields: &[Field]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for Field { key, value } in fields {
        encode_varint(*key, &mut bytes);
        if key & 7 == DELIMITED {
            encode_varint(value.len() as u64, &mut bytes);
        }
        bytes.extend(value);
    }
    bytes
}

/// The message with one field changed, at any depth. It may get what `donor` has at the same place.
pub fn mutated(message: &[u8], donor: &[u8], chance: &mut Chance) -> Vec<u8> {
    let Some(mut fields) = parse(message).filter(|_| chance.percent(97)) else {
        let mut bytes = message.to_vec();
        chance.damage(&mut bytes);
        return if message.len() < 40 && chance.percent(50) { chance.text(message) } else { bytes };
    };
    let donors = parse(donor).unwrap_or_default();
    // The longer of two, since most of a file lies in few of its outer fields.
    let at = [(); 2].map(|()| chance.below(fields.len())).into_iter().max_by_key(|&at| fields[at].value.len());
    let field = &mut fields[at.unwrap_or(0)];
    let peer = chance.among(donors.iter().filter(|other| other.key == field.key)).cloned().unwrap_or_default();
    match (chance.below(20), field.key & 7) {
        (0, _) => chance.edit(&mut fields, |_, field| field.clone()),
        (1, _) => fields.extend(chance.among(donors)),
        (2, _) if peer.key != 0 => *field = peer,
        (3, kind) => field.key = (1 + chance.below(26) as u64) << 3 | kind,
        (_, VARINT) => {
            let old = decode_varint(&mut &*std::mem::take(&mut field.value)).unwrap_or(0);
            let new = if chance.percent(30) { chance.below(30) as i64 } else { chance.int(old as i64) };
            encode_varint(new as u64, &mut field.value);
        }
        (_, FIXED32) => field.value = (chance.float() as f32).to_le_bytes().into(),
        (_, FIXED64) => field.value = chance.float().to_le_bytes().into(),
        _ => field.value = mutated(&field.value, &peer.value, chance),
    }
    encode(&fields)
}
