//! Measuring a protobuf before it is decoded, since two bytes of it can become hundreds.

use prost::bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::layout::{Field, Message};
use crate::error::{Result, ensure};
use crate::graph::Size;
use crate::limits::MAX_NESTING;
use crate::tensor::expect_room;

/// A subgraph lies three messages deep, and the type of a variable a few more.
const MAX_DEPTH: usize = 3 * MAX_NESTING + 16;
/// A list has room for four items from its first on, and doubles from there.
const SHORT_LIST: usize = 4;
const LONG_LIST: usize = 2;

/// Checks that `bytes` are within the limits as a message of this kind, and that the system has the memory to decode them.
pub fn expect_decodable(message: Message, bytes: &[u8]) -> Result<()> {
    let mut census = Census::default();
    census.message(message, bytes, 0)?;
    expect_room(census.memory)
}

#[derive(Default)]
struct Census {
    size: Size,
    memory: usize,
}

impl Census {
    /// What is malformed is left to the decoder, which gets no further than that.
    fn message(&mut self, message: Message, mut bytes: &[u8], depth: usize) -> Result<()> {
        ensure!(
            depth <= MAX_DEPTH,
            LimitExceeded,
            "the model's graphs or types are nested more than {MAX_NESTING} deep"
        );
        let mut previous = 0;
        while let Some((tag, content)) = next_field(&mut bytes) {
            let room = if std::mem::replace(&mut previous, tag) == tag { LONG_LIST } else { SHORT_LIST };
            let memory = match message.field(tag) {
                Field::Message(child) => {
                    *(if child == Message::Node { &mut self.size.nodes } else { &mut self.size.parts }) += 1;
                    self.message(child, content, depth + 1)?;
                    room * child.size()
                }
                Field::Names => {
                    self.size.parts += 1;
                    room * size_of::<Bytes>()
                }
                Field::Strings => room * size_of::<Bytes>(),
                Field::Varints(size) => LONG_LIST * size * content.iter().filter(|&&byte| byte < 0x80).count(),
                Field::Floats => LONG_LIST * content.len(),
                Field::Other => 0,
            };
            self.memory = self.memory.saturating_add(memory);
        }
        self.size.expect_within_limits()
    }
}

/// Its tag, and its bytes without their length.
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
