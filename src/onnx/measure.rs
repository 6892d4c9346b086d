//! Measures a protobuf before it is decoded, because two encoded bytes can decode to hundreds.

use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::layout::{Field, Message};
use crate::error::{Result, ensure};
use crate::graph::Size;
use crate::limits::MAX_NESTING;
use crate::tensor::check_headroom;

/// Each subgraph adds three levels of messages (graph, node, attribute), and a variable's type a few more.
const MAX_DEPTH: usize = 3 * MAX_NESTING + 16;
/// Capacity to count for a repeated field's first item: a `Vec` starts with room for four.
const FIRST_ITEM_CAPACITY: usize = 4;
/// Capacity to count for each later item: a `Vec` doubles as it grows.
const LATER_ITEM_CAPACITY: usize = 2;

/// Checks that `bytes`, read as `message`, are within the limits, and that there is enough memory to decode them.
pub fn check_decodable(message: Message, bytes: &[u8]) -> Result<()> {
    let mut measurement = Measurement::default();
    measurement.message(message, bytes, 0)?;
    check_headroom(measurement.memory)
}

#[derive(Default)]
struct Measurement {
    size: Size,
    memory: usize,
}

impl Measurement {
    /// Stops at a malformed field without an error: the decoder gets no further either, and reports it.
    fn message(&mut self, message: Message, mut bytes: &[u8], depth: usize) -> Result<()> {
        ensure!(
            depth <= MAX_DEPTH,
            LimitExceeded,
            "the model's graphs or types are nested more than {MAX_NESTING} deep"
        );
        let mut previous_tag = 0;
        while let Some((tag, content)) = next_field(&mut bytes) {
            let capacity = if tag == previous_tag { LATER_ITEM_CAPACITY } else { FIRST_ITEM_CAPACITY };
            previous_tag = tag;
            let memory = match message.field(tag) {
                Field::Message(child) => {
                    if child == Message::Node {
                        self.size.nodes += 1;
                    } else {
                        self.size.parts += 1;
                    }
                    self.message(child, content, depth + 1)?;
                    capacity * child.size()
                }
                Field::Names => {
                    self.size.parts += 1;
                    capacity * size_of::<Bytes>()
                }
                Field::Strings => capacity * size_of::<Bytes>(),
                Field::Varints(size) => {
                    LATER_ITEM_CAPACITY * size * content.iter().filter(|&&byte| byte < 0x80).count()
                }
                Field::Floats => LATER_ITEM_CAPACITY * content.len(),
                Field::Other => 0,
            };
            self.memory = self.memory.saturating_add(memory);
        }
        self.size.check_within_limits()
    }
}

/// Consumes one field, and returns its tag and its payload without the length prefix.
#[inline]
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (tag, wire_type) = (!bytes.is_empty()).then(|| decode_key(bytes).ok())??;
    let len = match wire_type {
        WireType::LengthDelimited => usize::try_from(decode_varint(bytes).ok()?).ok()?,
        WireType::Varint => bytes.iter().position(|&byte| byte < 0x80)? + 1,
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        _ => return skip_field(wire_type, tag, bytes, DecodeContext::default()).ok().map(|()| (tag, &[][..])),
    };
    Some((tag, bytes.split_off(..len)?))
}
