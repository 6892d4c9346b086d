//! The functions and filters that `transformers` gives a chat template.

use std::fmt::Write as _;
use std::io;

use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, Value};
use serde_json::ser::{Formatter, Serializer};

use crate::limits::MAX_CONFIG_BYTES;

/// What `raise_exception` fails with: the messages are at fault, and not the template.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

pub fn add_to(environment: &mut Environment) {
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("tojson", to_json);
    environment.add_function("raise_exception", |message: String| -> Result<(), Error> {
        Err(Error::from(ErrorKind::InvalidOperation).with_source(Refusal(message)))
    });
    environment.add_function("strftime_now", |format: &str| {
        let mut text = String::new();
        let written = write!(text, "{}", chrono::Utc::now().format(format));
        written.map(|()| text).map_err(|_| Error::new(ErrorKind::InvalidOperation, "the date's format is invalid"))
    });
}

/// As Python's `json.dumps`. Jinja's own filter would escape the characters of HTML.
fn to_json(value: &Value, arguments: Kwargs) -> Result<String, Error> {
    let (indent, separators): (Option<usize>, Option<Vec<String>>) =
        (arguments.get("indent")?, arguments.get("separators")?);
    let usual = [if indent.is_some() { "," } else { ", " }, ": "].map(String::from);
    let separators = separators.and_then(|given| given.try_into().ok()).unwrap_or(usual);
    let is_sorted = arguments.get::<Option<bool>>("sort_keys")? == Some(true);
    ensure_plain(arguments.get("ensure_ascii")?)?;
    arguments.assert_all_used()?;

    let write = |value: &dyn Fn(&mut Serializer<&mut Bounded, Layout>) -> serde_json::Result<()>| {
        let (mut text, layout) =
            (Bounded(Vec::new()), Layout { indent, separators: separators.clone(), depth: 0, is_empty: false });
        value(&mut Serializer::with_formatter(&mut text, layout)).map(|()| text.0)
    };
    let mut text = write(&|serializer| serde::Serialize::serialize(value, serializer));
    if is_sorted {
        text = text.and_then(|text| {
            let mut json: serde_json::Value = serde_json::from_slice(&text)?;
            json.sort_all_objects();
            write(&|serializer| serde::Serialize::serialize(&json, serializer))
        });
    }
    let text = text.map_err(|cause| Error::new(ErrorKind::InvalidOperation, format!("tojson: {cause}")))?;
    Ok(String::from_utf8_lossy(&text).into())
}

fn ensure_plain(ensure_ascii: Option<bool>) -> Result<(), Error> {
    match ensure_ascii {
        Some(true) => Err(Error::new(ErrorKind::InvalidOperation, "tojson does not support ensure_ascii")),
        _ => Ok(()),
    }
}

/// An indent or a separator may be of any length.
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() as u64 > MAX_CONFIG_BYTES {
            Err(io::Error::other("it is too long"))
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Layout {
    indent: Option<usize>,
    /// Between items, and after a key.
    separators: [String; 2],
    depth: usize,
    is_empty: bool,
}

impl Layout {
    fn new_line<W: ?Sized + io::Write>(&self, writer: &mut W) -> io::Result<()> {
        let Some(indent) = self.indent else { return Ok(()) };
        writer
            .write_all(b"\n")
            .and_then(|()| (0..indent.saturating_mul(self.depth)).try_for_each(|_| writer.write_all(b" ")))
    }

    fn open<W: ?Sized + io::Write>(&mut self, writer: &mut W, bracket: &[u8]) -> io::Result<()> {
        (self.depth, self.is_empty) = (self.depth + 1, true);
        writer.write_all(bracket)
    }

    fn item<W: ?Sized + io::Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.is_empty = false;
        writer
            .write_all(if is_first { b"" } else { self.separators[0].as_bytes() })
            .and_then(|()| self.new_line(writer))
    }

    fn close<W: ?Sized + io::Write>(&mut self, writer: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if !std::mem::take(&mut self.is_empty) {
            self.new_line(writer)?;
        }
        writer.write_all(bracket)
    }
}

impl Formatter for Layout {
    fn begin_array<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b"[")
    }

    fn begin_array_value<W: ?Sized + io::Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.item(writer, is_first)
    }

    fn end_array<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, b"]")
    }

    fn begin_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b"{")
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
        self.item(writer, is_first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(self.separators[1].as_bytes())
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.close(writer, b"}")
    }
}
