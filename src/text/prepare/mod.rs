//! The stages between a text and its words: finding added tokens, rewriting and splitting.

mod added;
mod aligned;
mod charmap;
mod rewrite;
mod sentence;
mod split;

pub use added::{AddedToken, AddedTokens};
use aligned::Aligned;
pub use aligned::{Part, Span};
pub use charmap::CharMap;
pub use rewrite::{Form, Prepend, Rewrite, byte_of_symbol, symbol_of_byte};
pub use sentence::{Changes, SPACE_SYMBOL, SentenceRules};
pub use split::{Delimiter, Pattern, Split, is_punctuation};

use super::Definition;
use super::pieces::{Lookup, Scratch};
use crate::error::{Result, ensure};
use crate::limits::{MAX_ENCODED_BYTES, MAX_PIECE_BYTES, MAX_TEXT_GROWTH};

/// A stage takes a part of the text, and hands any number of parts to the next.
pub enum Stage {
    Added(AddedTokens),
    Rewrite(Rewrite),
    Split(Split),
}

impl Stage {
    /// Whether no character can get lost in it.
    pub fn keeps_characters(&self) -> bool {
        match self {
            Stage::Added(_) => true,
            Stage::Rewrite(rewrite) => rewrite.keeps_characters(),
            Stage::Split(split) => split.delimiter != Delimiter::Removed,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Token {
    pub id: u32,
    pub span: Span,
}

/// Tokenizes the texts of one call, and reuses its memory for them.
pub struct Worker<'a> {
    input: Aligned,
    /// One for each stage.
    buffers: Vec<Aligned>,
    walk: Walk<'a>,
}

struct Walk<'a> {
    definition: &'a Definition,
    lookup: Lookup<'a>,
    scratch: Scratch,
    /// The bytes that the stages may still write.
    room: usize,
}

impl<'a> Worker<'a> {
    pub fn new(definition: &'a Definition, literal: bool) -> Self {
        let lookup = Lookup { vocabulary: &definition.vocabulary, literal };
        Worker {
            input: Aligned::default(),
            buffers: definition.stages.iter().map(|_| Aligned::default()).collect(),
            walk: Walk { definition, lookup, scratch: Scratch::default(), room: 0 },
        }
    }

    pub fn tokenize(&mut self, text: &[u8], tokens: &mut Vec<Token>) -> Result<()> {
        let len = text.len();
        ensure!(len <= MAX_ENCODED_BYTES, LimitExceeded, "its {len} bytes are over the limit of {MAX_ENCODED_BYTES}");
        tokens.clear();
        self.input.read(text)?;
        self.walk.room = len.saturating_mul(MAX_TEXT_GROWTH).min(i32::MAX as usize) + MAX_PIECE_BYTES;
        self.walk.pass(&self.walk.definition.stages, &mut self.buffers, self.input.part(), tokens)
    }
}

impl Walk<'_> {
    fn pass(&mut self, stages: &[Stage], buffers: &mut [Aligned], part: Part, tokens: &mut Vec<Token>) -> Result<()> {
        if part.text.is_empty() {
            return Ok(());
        }
        let ([stage, stages @ ..], [buffer, buffers @ ..]) = (stages, buffers) else {
            return self.definition.model.cut(part, self.lookup, &mut self.scratch, tokens);
        };
        match stage {
            Stage::Added(added) => {
                let mut taken = 0;
                for (id, range) in added.find(part.text, self.lookup.literal) {
                    self.pass(stages, buffers, part.slice(taken.min(range.start)..range.start), tokens)?;
                    taken = range.end;
                    self.scratch.meter.push(tokens, Token { id, span: part.span(range) })?;
                }
                self.pass(stages, buffers, part.slice(taken..part.text.len()), tokens)
            }
            Stage::Rewrite(rewrite) if rewrite.leaves(part.text) => self.pass(stages, buffers, part, tokens),
            Stage::Rewrite(rewrite) => {
                self.room -= write(rewrite, part, buffer, self.room)?;
                self.pass(stages, buffers, buffer.part(), tokens)
            }
            Stage::Split(split) => split.each(part.text, |range| self.pass(stages, buffers, part.slice(range), tokens)),
        }
    }
}

/// Gives the number of bytes written.
fn write(rewrite: &Rewrite, part: Part, buffer: &mut Aligned, room: usize) -> Result<usize> {
    buffer.restart(part.text.len(), room);
    rewrite.apply(part, buffer)?;
    Ok(buffer.part().text.len())
}

/// A piece, after all the rewrites.
pub fn rewritten(piece: &str, rewrites: &[Rewrite]) -> Result<String> {
    let (mut source, mut target) = (Aligned::default(), Aligned::default());
    source.read(piece.as_bytes())?;
    for rewrite in rewrites {
        if !source.part().text.is_empty() {
            write(rewrite, source.part(), &mut target, MAX_PIECE_BYTES)?;
            std::mem::swap(&mut source, &mut target);
        }
    }
    Ok(source.part().text.into())
}
