//! Copies a model's protobuf out of its file, skipping large weights.
//!
//! Each skipped weight is replaced by a [`proto::Span`] with its location in the file.

use cameo_kernels::threads::ParallelContext;
use prost::encoding::{WireType, encode_key, encode_varint};

use super::layout::{Field, Message};
use super::sniff::FETCH_AGAIN;
use super::{Store, proto};
use crate::error::{Result, bail, check_cancellation, ensure, error};
use crate::limits::{MAX_GRAPH_BYTES, MAX_NESTING, SMALL_TENSOR_BYTES};
use crate::tensor::{check_headroom, check_headroom_after};

const READ_AHEAD: u64 = 16 << 10;
const MAX_VARINT_BYTES: usize = 10;

/// Protobuf's wire types.
const WIRE_VARINT: u64 = 0;
const WIRE_FIXED64: u64 = 1;
const WIRE_LENGTH_DELIMITED: u64 = 2;
const WIRE_FIXED32: u64 = 5;

/// Field tags of `TensorProto`.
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
    /// Read-ahead buffer.
    window: Vec<u8>,
    window_start: u64,
    copied: u64,
}

impl Reader<'_> {
    /// Returns a copy of the message that runs from the current position to `end`, without its large weights.
    fn message(&mut self, message: Message, end: u64, depth: usize) -> Result<Vec<u8>> {
        let depth = depth + usize::from(message == Message::Graph);
        ensure!(depth <= MAX_NESTING, LimitExceeded, "the model's graphs are nested more than {MAX_NESTING} deep");
        let mut copy = Vec::new();
        // Packed `float_data` has the same layout as `raw_data`, unless it is split over several fields.
        let mut has_floats = false;
        // The start of the skipped `float_data` field, and the span of its payload.
        let mut skipped_floats = None;
        while self.position < end {
            let start = self.position;
            let key = self.varint(end)?;
            let (tag, wire_type) = (u32::try_from(key >> 3).unwrap_or(0), key & 7);
            let field = message.field(tag);
            if message == Message::Attribute && matches!(field, Field::Floats | Field::Varints(_) | Field::Strings) {
                // A list attribute has no weights, and in a tree ensemble may have a field for each node, so copy the
                // rest at once.
                self.copy(start, end, &mut copy)?;
                self.position = end;
                break;
            }
            ensure!(key != 0, InvalidModel, "it is damaged or incomplete, with a zero at byte {start}; {FETCH_AGAIN}");
            let len = match wire_type {
                _ if tag == 0 => bail!(InvalidModel, "it is damaged at byte {start}, or not an ONNX model"),
                WIRE_VARINT => self.varint(end).map(|_| 0)?,
                WIRE_FIXED64 => 8,
                WIRE_LENGTH_DELIMITED => self.varint(end)?,
                WIRE_FIXED32 => 4,
                _ => bail!(InvalidModel, "it is damaged at byte {start}, or not an ONNX model"),
            };
            let field_end = self.checked_end(len, end)?;
            let large = len > SMALL_TENSOR_BYTES as u64;
            let span = proto::Span { offset: self.position, len };
            if large && message == Message::Tensor && tag == RAW_DATA {
                reserve(&mut copy, 0)?;
                prost::encoding::message::encode(proto::SKIPPED, &span, &mut copy);
            } else if message == Message::Tensor && tag == FLOAT_DATA {
                // A second field means that the data is split, so the first must be copied after all.
                if let Some((first, proto::Span { offset, len })) = skipped_floats.take() {
                    self.copy(first, offset + len, &mut copy)?;
                }
                if large && !has_floats {
                    skipped_floats = Some((start, span));
                } else {
                    self.copy(start, field_end, &mut copy)?;
                }
                has_floats = true;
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

    /// The end offset of the next `len` bytes. Fails if that is past `end`, the end of the enclosing message.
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
        let offset = copy.len();
        let len = (end - start) as usize;
        reserve(copy, len)?;
        if let Some(bytes) = self.windowed(start, end) {
            copy.extend(bytes);
            return Ok(());
        }
        copy.resize(offset + len, 0);
        self.store.read(start, &mut copy[offset..])
    }
}

/// Reserves `more` bytes, plus enough for a field header and a span.
fn reserve(copy: &mut Vec<u8>, more: usize) -> Result<()> {
    let before = copy.capacity();
    check_headroom(more)?;
    copy.try_reserve(more + 4 * MAX_VARINT_BYTES)
        .map_err(|_| error!(OutOfMemory, "the system refused {more} bytes of memory for the graph"))?;
    check_headroom_after(copy.capacity() - before)
}
