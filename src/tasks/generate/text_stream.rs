//! The text of generated tokens, up to the first stop string. Text that may be the start of one is held back.

use crate::error::Result;
use crate::text::Decoder;

pub struct TextStream {
    decoder: Decoder,
    stops: Vec<String>,
    held: String,
}

impl TextStream {
    /// No stop string may be empty.
    pub fn new(decoder: Decoder, stops: Vec<String>) -> Self {
        TextStream { decoder, stops, held: String::new() }
    }

    /// The text that is now certain, and whether a stop string follows it.
    pub fn push(&mut self, id: u32) -> Result<(String, bool)> {
        self.held += &self.decoder.push(&[id.into()])?;
        if let Some(end) = self.stops.iter().filter_map(|stop| self.held.find(stop)).min() {
            self.held.truncate(end);
            return Ok((std::mem::take(&mut self.held), true));
        }
        let may_stop = |&at: &usize| self.stops.iter().any(|stop| stop.starts_with(&self.held[at..]));
        let certain = self.held.char_indices().map(|(at, _)| at).find(may_stop).unwrap_or(self.held.len());
        Ok((self.held.drain(..certain).collect(), false))
    }

    pub fn finish(&mut self) -> Result<String> {
        Ok(std::mem::take(&mut self.held) + &self.decoder.finish()?)
    }
}
