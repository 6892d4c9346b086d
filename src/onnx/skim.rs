//! Copies a model's protobuf out of its file, leaving large weights behind.
//!
//! Each is replaced by a [`proto::Span`] that says where it lies.

use cameo_kernels::threads::ParallelContext;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::layout::{Field, Message};
use super::sniff::FETCH_AGAIN;
use super::{Store, proto};
use crate::error::{Result, bail, check_cancellation, ensure, error};
use crate::limits::{MAX_GRAPH_BYTES, MAX_NESTING, SMALL_TENSOR_BYTES};
use crate::tensor::{expect_room, expect_room_after};

const READ_AHEAD: u64 = 16 << 10;
const MAX_VARINT_BYTES: usize = 10;
const FLOAT_DATA: u32 = 4;
const RAW_DATA: u32 = 9;

pub fn skim(store: &Store, parallel: ParallelContext) -> Result<Vec<u8>> {
    let mut reader = Reader { store, parallel, position: 0, window: Vec::new(), window_start: 0, copied: 0 };
    reader.message(Message::Model, store.len(), 0)
}

struct Reader<'a> {
    store: &'a Store,
    parallel: ParallelContext<'a>,
    position: u64,
    window: Vec<u8>,
    window_start: u64,
    copied: u64,
}

impl Reader<'_> {
    fn message(&mut self, message: Message, end: u64, depth: usize) -> Result<Vec<u8>> {
        let depth = depth + usize::from(message == Message::Graph);
        ensure!(depth <= MAX_NESTING, LimitExceeded, "the model's graphs are nested more than {MAX_NESTING} deep");
        let mut copy = Vec::new();
        // Packed floats lie as raw data does, unless they are split over several fields.
        let (mut has_floats, mut skipped_floats) = (false, None);
        while self.position < end {
            let start = self.position;
            let key = self.varint(end)?;
            let (tag, wire_type) = (u32::try_from(key >> 3).unwrap_or(0), key & 7);
            let field = message.field(tag);
            if message == Message::Attribute && matches!(field, Field::Floats | Field::Varints(_) | Field::Strings) {
                // It has no weights, and may have a field for each node of a forest.
                self.copy(start, end, &mut copy)?;
                self.position = end;
                break;
            }
            let len = match wire_type {
                0 if key == 0 => {
                    bail!(InvalidModel, "it is damaged or incomplete, with a zero at byte {start}; {FETCH_AGAIN}")
                }
                _ if tag == 0 => bail!(InvalidModel, "it is damaged at byte {start}, or not an ONNX model"),
                0 => self.varint(end).map(|_| 0)?,
                1 => 8,
                2 => self.varint(end)?,
                5 => 4,
                _ => bail!(InvalidModel, "it is damaged at byte {start}, or not an ONNX model"),
            };
            let field_end = self.checked_end(len, end)?;
            let large = len > SMALL_TENSOR_BYTES as u64;
            let span = proto::Span { offset: self.position, len };
            if large && message == Message::Tensor && tag == RAW_DATA {
                reserve(&mut copy, 0)?;
                prost::encoding::message::encode(proto::SKIPPED, &span, &mut copy);
            } else if message == Message::Tensor && tag == FLOAT_DATA {
                if let Some((first, proto::Span { offset, len })) = skipped_floats.take() {
                    self.copy(first, offset + len, &mut copy)?;
                }
                match !std::mem::replace(&mut has_floats, true) && large {
                    true => skipped_floats = Some((start, span)),
                    false => self.copy(start, field_end, &mut copy)?,
                }
            } else if let Field::Message(child) = field
                && large
                && child.may_hold_weights()
            {
                let child = self.message(child, field_end, depth)?;
                reserve(&mut copy, child.len())?;
                encode_key(tag, WireType::LengthDelimited, &mut copy);
                encode_varint(child.len() as u64, &mut copy);
                copy.extend(child);
            } else {
                self.copy(start, field_end, &mut copy)?;
            }
            self.position = field_end;
        }
        if let Some((_, span)) = skipped_floats {
            prost::encoding::message::encode(proto::SKIPPED_FLOATS, &span, &mut copy);
        }
        Ok(copy)
    }

    /// The end of the next `len` bytes, which must lie within their message.
    fn checked_end(&self, len: u64, end: u64) -> Result<u64> {
        let (wanted, size) = (self.position.saturating_add(len), self.store.len());
        match wanted {
            _ if wanted <= end => Ok(wanted),
            _ if end == size => {
                bail!(InvalidModel, "it is truncated: it has {size} bytes, and needs at least {wanted}; {FETCH_AGAIN}")
            }
            _ => bail!(InvalidModel, "it is damaged at byte {}", self.position),
        }
    }

    fn varint(&mut self, end: u64) -> Result<u64> {
        let mut value = 0;
        for index in 0..MAX_VARINT_BYTES {
            let next = self.checked_end(1, end)?;
            if self.windowed(self.position, next).is_none() {
                check_cancellation(self.parallel)?;
                self.window.resize(READ_AHEAD.min(self.store.len() - self.position) as usize, 0);
                self.window_start = self.position;
                self.store.read(self.position, &mut self.window)?;
            }
            let byte = self.window[(self.position - self.window_start) as usize];
            self.position = next;
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Ok(value);
            }
        }
        bail!(InvalidModel, "it is damaged at byte {}, or not an ONNX model", self.position)
    }

    fn windowed(&self, start: u64, end: u64) -> Option<&[u8]> {
        let from = usize::try_from(start.checked_sub(self.window_start)?).ok()?;
        self.window.get(from..)?.get(..(end - start) as usize)
    }

    fn copy(&mut self, start: u64, end: u64, copy: &mut Vec<u8>) -> Result<()> {
        self.copied += end - start;
        ensure!(
            self.copied <= MAX_GRAPH_BYTES,
            LimitExceeded,
            "the graph is over {MAX_GRAPH_BYTES} bytes without its weights"
        );
        let (at, len) = (copy.len(), (end - start) as usize);
        reserve(copy, len)?;
        if let Some(bytes) = self.windowed(start, end) {
            copy.extend(bytes);
            return Ok(());
        }
        copy.resize(at + len, 0);
        self.store.read(start, &mut copy[at..])
    }
}

/// Makes room for so many bytes, and for the head of a field and a span beside them.
fn reserve(copy: &mut Vec<u8>, more: usize) -> Result<()> {
    let before = copy.capacity();
    expect_room(more)?;
    copy.try_reserve(more + 4 * MAX_VARINT_BYTES)
        .map_err(|_| error!(OutOfMemory, "the system refused {more} bytes of memory for the graph"))?;
    expect_room_after(copy.capacity() - before)
}
