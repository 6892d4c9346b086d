//! Reads a text file or standard input by lines, which may end in LF, CRLF or CR.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::Result;

const BUFFER_BYTES: usize = 1 << 20;

pub struct Lines {
    input: BufReader<Box<dyn Read>>,
    /// The start of an error's message.
    place: String,
    /// Whether the last line ended in CR, so that an LF which follows is part of that.
    is_after_cr: bool,
    /// Of the last line, from 1 on.
    pub number: u64,
    pub bytes_read: u64,
    /// Of a regular file.
    pub len: Option<u64>,
}

impl Lines {
    /// Standard input for `None` or `-`.
    pub fn open(path: Option<&Path>) -> Result<Lines> {
        let (input, place, len): (Box<dyn Read>, _, _) = match path.filter(|&path| path != "-") {
            None => (Box::new(io::stdin()), String::new(), None),
            Some(path) => {
                let place = format!("\"{}\": ", path.display());
                let file = File::open(path).map_err(|cause| format!("{place}{cause}"))?;
                let len = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
                (Box::new(file), place, len)
            }
        };
        Ok(Lines {
            input: BufReader::with_capacity(BUFFER_BYTES, input),
            place,
            is_after_cr: false,
            number: 0,
            bytes_read: 0,
            len,
        })
    }

    /// Whether the next line can be read without waiting.
    pub fn has_next_ready(&self) -> bool {
        let buffered = self.input.buffer();
        buffered
            .strip_prefix(b"\n")
            .filter(|_| self.is_after_cr)
            .unwrap_or(buffered)
            .iter()
            .any(|byte| b"\r\n".contains(byte))
    }

    /// The error for something in a line.
    pub fn error(&self, number: u64, cause: impl std::fmt::Display) -> Box<dyn std::error::Error> {
        format!("{}line {number}: {cause}", self.place).into()
    }

    /// Without its end. `None` after the last.
    pub fn next(&mut self) -> Result<Option<String>> {
        let (mut line, mut has_ended) = (Vec::new(), false);
        while !has_ended {
            let buffer = self.input.fill_buf().map_err(|cause| format!("{}{cause}", self.place))?;
            if buffer.is_empty() {
                break;
            }
            let start = usize::from(std::mem::take(&mut self.is_after_cr) && buffer[0] == b'\n');
            let end = buffer[start..].iter().position(|byte| b"\r\n".contains(byte)).map(|len| start + len);
            line.extend_from_slice(&buffer[start..end.unwrap_or(buffer.len())]);
            (has_ended, self.is_after_cr) = (end.is_some(), end.is_some_and(|end| buffer[end] == b'\r'));
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.input.consume(used);
            self.bytes_read += used as u64;
        }
        self.number += 1;
        let line = String::from_utf8(line)
            .map_err(|cause| self.error(self.number, format!("it is not UTF-8 ({cause}); save the file as UTF-8")))?;
        let line = if self.number == 1 { line.trim_start_matches('\u{feff}').into() } else { line };
        Ok(Some(line).filter(|line| has_ended || !line.is_empty()))
    }
}
