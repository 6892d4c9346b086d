//! The tokens that a grammar forces next. `llguidance` would follow a forced text to its end, and some never end.

use llguidance::TokenParser;
use llguidance::earley::{Parser, ParserRecognizer};
use llguidance::toktrie::{Recognizer, TokTrie};

/// How much forced text one step may take.
const MAX_BYTES: usize = 256;

/// The forced text as the tokenizer would split it after the token `last`, without the tokens at its end that might
/// merge with what follows.
pub fn forced_tokens(parser: &mut TokenParser, last: Option<u32>) -> Vec<u32> {
    let Some((forced, mut ahead)) = forced_bytes(&mut parser.parser) else { return Vec::new() };
    let (tokenizer, trie) = (&parser.token_env, parser.token_env.tok_trie());
    let in_context = last.filter(|&last| !trie.is_special_token(last)).and_then(|last| {
        Some(tokenizer.tokenize_bytes(&[trie.token(last), &forced].concat()).strip_prefix(&[last])?.to_vec())
    });
    let mut tokens = in_context.unwrap_or_else(|| tokenizer.tokenize_bytes(&forced));
    // A vocabulary may lack some byte.
    if !tokens.iter().flat_map(|&id| trie.token(id)).eq(&forced) {
        return Vec::new();
    }
    let (open_ended, _) = ahead.with_recognizer(|recognizer| trie.chop_tokens(recognizer, &tokens));
    tokens.truncate(tokens.len() - open_ended);
    tokens
}

/// The bytes that must come next, up to where the output could end, and a parser that has taken them.
fn forced_bytes(parser: &mut Parser) -> Option<(Vec<u8>, Parser)> {
    if parser.grammar().lexer_spec().no_forcing || parser.is_accepting() {
        return None;
    }
    let mut bytes = parser.with_recognizer(|recognizer| {
        recognizer.trie_started("forced_bytes");
        let bytes = Vec::from_iter(std::iter::from_fn(|| push_only_byte(recognizer)).take(MAX_BYTES));
        recognizer.trie_finished();
        bytes
    });
    bytes.first()?;
    // A recognizer cannot tell where the output could end.
    let mut ahead = parser.clone();
    let takes = |&&byte: &&u8| !ahead.is_accepting() && matches!(ahead.apply_token(&[byte], u32::MAX), Ok(0));
    let len = bytes.iter().take_while(takes).count();
    bytes.truncate(len);
    Some((bytes, ahead))
}

/// Pushes the next byte if only one fits, and it does not begin a special token.
fn push_only_byte(recognizer: &mut ParserRecognizer) -> Option<u8> {
    let mut fitting = (0..=u8::MAX).filter(|&byte| recognizer.byte_allowed(byte));
    let byte = fitting.next().filter(|&byte| byte != TokTrie::SPECIAL_TOKEN_MARKER && fitting.next().is_none())?;
    recognizer.try_push_byte(byte).then_some(byte)
}
