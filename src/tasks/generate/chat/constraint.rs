//! Holds sampling to a JSON schema, a regular expression or a grammar, through `llguidance`.

use std::fmt::Display;
use std::sync::Arc;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{SimpleVob, TokEnv, TokRxInfo, TokTrie, TokenizerEnv};
use llguidance::{ParserFactory, TokenParser};
use serde_json::json;

use super::fast_forward::forced_tokens;
use crate::error::{Error, Result, error};
use crate::panic::catch;
use crate::stack::with_large_stack;
use crate::tasks::generate::request::Grammar;
use crate::tensor::check_headroom;
use crate::text::Tokenizer;

/// Roughly the memory that a token takes in the tries.
const TOKEN_BYTES: usize = 1 << 10;

struct Vocabulary {
    trie: TokTrie,
    tokenizer: Tokenizer,
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            let ids = self.tokenizer.encode(text).map(|encoding| Vec::from_iter(encoding.row(0).map(|(id, _)| id)));
            // A normalizer may change the text, as by a space before it.
            let is_exact = |ids: &Vec<u32>| ids.iter().flat_map(|&id| self.trie.token(id)).eq(text.as_bytes());
            ids.ok().filter(is_exact).unwrap_or_else(|| self.trie.greedy_tokenize(text.as_bytes()))
        })
    }

    /// Turns off the parser's own forcing, which [`forced_tokens`] replaces.
    fn tokenize_is_canonical(&self) -> bool {
        false
    }
}

pub fn parsers(tokenizer: &Tokenizer, (len, eos): (usize, &[u32])) -> Result<ParserFactory> {
    check_headroom(len.saturating_mul(TOKEN_BYTES))?;
    let bytes_of = |id: u32| {
        let special =
            || [&[TokTrie::SPECIAL_TOKEN_MARKER], tokenizer.piece(id.into()).unwrap_or_default().as_bytes()].concat();
        Ok(tokenizer.token_bytes(id)?.filter(|_| !eos.contains(&id) && id as usize != len).unwrap_or_else(special))
    };
    // One more token, which has no logit, ends the sequence for a model that has no such token.
    let tokens = (0..=len as u32).map(bytes_of).collect::<Result<Vec<_>>>()?;
    let eos = Vec::from_iter(eos.iter().copied().filter(|&id| (id as usize) < len).chain([len as u32]));
    let trie = TokTrie::from(&TokRxInfo::new(tokens.len() as u32, eos[0]), &tokens).with_eos_tokens(&eos);
    let mut tokenizer = tokenizer.clone();
    tokenizer.set_option("add_special_tokens", "false")?;
    let mut parsers = ParserFactory::new_simple(&(Arc::new(Vocabulary { trie, tokenizer }) as TokEnv))
        .map_err(|cause| error!(Unsupported, "the vocabulary does not suit grammars: {cause}"))?;
    parsers.quiet().limits_mut().verbose_errors = false;
    Ok(parsers)
}

pub struct Constraint {
    parser: Box<TokenParser>,
    last_token: Option<u32>,
}

fn failure(cause: impl Display) -> Error {
    error!(InvalidValue, "the output cannot go on to fit its grammar: {cause}")
}

impl Constraint {
    pub fn new(parsers: &ParserFactory, grammar: &Grammar) -> Result<Constraint> {
        let (option, grammar) = match grammar.clone() {
            Grammar::JsonSchema(mut schema) => {
                // Given the chance, a small model writes whitespace until it runs out of tokens.
                let layout = json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": "});
                schema.as_object_mut().map(|schema| schema.entry("x-guidance").or_insert(layout));
                ("json_schema", TopLevelGrammar::from_json_schema(schema))
            }
            Grammar::Regex(regex) => ("regex", TopLevelGrammar::from_regex(&regex)),
            Grammar::Lark(grammar) => ("grammar", TopLevelGrammar::from_lark(grammar)),
        };
        let refusal = |cause: &dyn Display| error!(InvalidOptionValue, "the option {option:?} cannot be used: {cause}");
        let mut parser = parsers.create_parser(grammar).map_err(|cause| refusal(&cause))?;
        if parser.parser.grammar().lexer_spec().has_max_tokens {
            return Err(refusal(&"`max_tokens=` would end a rule before its text fits: bound it with `{m,n}`"));
        }
        parser.start_without_prompt();
        Ok(Constraint { parser: parser.into(), last_token: None })
    }

    /// Rules out the tokens that do not fit.
    pub fn mask(&mut self, logits: &mut [f32]) -> Result<()> {
        let allowed = with_large_stack(|| catch(|| self.allowed_tokens()))?;
        for (logits, &bits) in logits.chunks_mut(32).zip(allowed.as_slice()) {
            match bits {
                u32::MAX => {}
                0 => logits.fill(f32::NEG_INFINITY),
                _ => logits
                    .iter_mut()
                    .zip(0..)
                    .filter(|&(_, bit)| bits >> bit & 1 == 0)
                    .for_each(|(logit, _)| *logit = f32::NEG_INFINITY),
            }
        }
        Ok(())
    }

    /// Takes a token that fits. Returns the tokens that must follow it, which it takes too.
    pub fn accept(&mut self, id: u32) -> Result<Vec<u32>> {
        if self.is_complete() {
            return Ok(Vec::new());
        }
        with_large_stack(|| {
            catch(|| {
                self.consume(&[id])?;
                if self.is_complete() {
                    return Ok(Vec::new());
                }
                let forced = forced_tokens(&mut self.parser, self.last_token);
                self.consume(&forced).map(|()| forced)
            })
        })
    }

    pub fn is_complete(&self) -> bool {
        self.parser.stopped()
    }

    fn allowed_tokens(&mut self) -> Result<SimpleVob> {
        if self.is_complete() {
            return Ok(self.parser.token_env.tok_trie().eos_token_set());
        }
        match forced_tokens(&mut self.parser, self.last_token).first() {
            Some(&id) => Ok(self.parser.token_env.tok_trie().singleton_token_set(id)),
            None => self.parser.compute_mask().map_err(failure),
        }
    }

    fn consume(&mut self, tokens: &[u32]) -> Result<()> {
        for &id in tokens {
            self.parser.consume_token(id).map_err(failure)?;
            self.last_token = Some(id);
        }
        self.parser.check_stop().map(drop).map_err(failure)
    }
}
