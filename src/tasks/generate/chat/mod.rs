//! Chat templates, and output that fits a grammar.

mod bounded;
mod constraint;
mod fast_forward;
mod functions;
mod template;

use llguidance::ParserFactory;
use once_cell::race::OnceBox;
use serde_json::Value;

pub use constraint::Constraint;
use template::Template;

use super::request::{Grammar, Request};
use crate::error::Result;
use crate::stack::with_large_stack;
use crate::tasks::folder::Folder;
use crate::text::Tokenizer;

pub struct Chat {
    /// A model without a usable template can still continue texts.
    template: Result<Template>,
    /// Made for the first grammar. `OnceBox` has no lock that a fork could leave held.
    parsers: OnceBox<ParserFactory>,
}

impl Chat {
    /// `template` overrides the folder's.
    pub fn new(folder: &Folder, template: Option<&str>) -> Chat {
        Chat { template: with_large_stack(|| Template::read(folder, template)), parsers: OnceBox::new() }
    }

    pub fn encode(&self, tokenizer: &Tokenizer, messages: &[Value], request: &Request) -> Result<Vec<u32>> {
        self.template.as_ref().map_err(Clone::clone)?.encode(tokenizer, messages, request)
    }

    /// `vocabulary` is the number of logits, and the end-of-sequence tokens.
    pub fn constraint(
        &self,
        tokenizer: &Tokenizer,
        vocabulary: (usize, &[u32]),
        grammar: &Grammar,
    ) -> Result<Constraint> {
        with_large_stack(|| {
            Constraint::new(
                self.parsers.get_or_try_init(|| constraint::parsers(tokenizer, vocabulary).map(Box::new))?,
                grammar,
            )
        })
    }
}
