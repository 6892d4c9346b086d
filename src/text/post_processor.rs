//! The post-processor: templates that add special tokens around the texts of a row, and trimming of offsets.

use super::normalized::Offsets;
use super::options::Options;

#[derive(Clone, Copy, PartialEq)]
pub enum TemplatePiece {
    SpecialToken(u32),
    /// The tokens of a row's first text (0) or second text (1).
    Sequence(usize),
}

/// The layout of a row: its pieces in order, each with a type id.
pub type Template = Vec<(TemplatePiece, u32)>;

pub struct PostProcessor {
    pub single: Template,
    pub pair: Template,
    pub trim: Option<TrimOffsets>,
}

/// Excludes the spaces around a token from its offsets.
#[derive(Clone, Copy)]
pub struct TrimOffsets {
    /// Whether a single space at the very start of the text stays in the offsets.
    pub add_prefix_space: bool,
}

impl Default for PostProcessor {
    fn default() -> Self {
        let (first, second) = ((TemplatePiece::Sequence(0), 0), (TemplatePiece::Sequence(1), 1));
        PostProcessor { single: vec![first], pair: vec![first, second], trim: None }
    }
}

impl PostProcessor {
    pub fn special_ids(&self) -> impl Iterator<Item = u32> {
        self.single.iter().chain(&self.pair).filter_map(|&(piece, _)| match piece {
            TemplatePiece::SpecialToken(id) => Some(id),
            TemplatePiece::Sequence(_) => None,
        })
    }
}

impl TrimOffsets {
    pub fn apply(self, offsets: Offsets, text: &[u8]) -> Offsets {
        let covered = text.get(offsets.start as usize..offsets.end as usize).unwrap_or_default();
        let leading = covered.iter().take_while(|&&byte| byte == b' ').count() as u32;
        let trailing = covered.iter().rev().take_while(|&&byte| byte == b' ').count() as u32;
        let start =
            if self.add_prefix_space && offsets.start == 0 && leading == 1 { 0 } else { offsets.start + leading };
        Offsets { start, end: start.max(offsets.end - trailing) }
    }
}

/// Applies the options `add_special_tokens`, `first_token` and `last_token` to a template. The first and last tokens
/// take the type id of the piece next to them.
pub fn apply_options(template: &Template, options: &Options) -> Template {
    let special = |id: Option<u32>, neighbour: Option<&(TemplatePiece, u32)>| {
        Some((TemplatePiece::SpecialToken(id?), neighbour?.1))
    };
    let first = special(options.first_token, template.first());
    let last = special(options.last_token, template.last());
    let is_kept =
        |(piece, _): &&(TemplatePiece, u32)| options.add_special_tokens || matches!(piece, TemplatePiece::Sequence(_));
    first.into_iter().chain(template.iter().filter(is_kept).copied()).chain(last).collect()
}
