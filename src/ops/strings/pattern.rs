//! Regular expressions in RE2 syntax, and RegexFullMatch. A search takes time linear in the length of the text.

use std::ops::Range;

use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input, MatchKind};

use super::{string_op, utf8};
use crate::limits::{MAX_GRAPH_BYTES, MAX_PATTERN_BYTES};
use crate::ops::prelude::*;
use crate::stack::with_large_stack;
use crate::tensor::check_headroom;

pub const SCHEMAS: &[Schema] = &[string_op("RegexFullMatch", 20, |reader| {
    built(FullMatch(Pattern::new(&reader.get_or("pattern", Text::default())?)?))
})];

/// The memory that compiling a pattern may take: several times the crate's limit on an automaton, plus an amount per
/// byte of pattern.
const COMPILE_BYTES: usize = 64 << 20;
const COMPILE_BYTES_PER_PATTERN_BYTE: usize = 4 << 10;

pub struct Pattern {
    leftmost: Regex,
    longest: Regex,
}

impl Pattern {
    pub fn new(source: &Text) -> Result<Pattern> {
        let fits = source.as_bytes().len() <= MAX_PATTERN_BYTES;
        ensure!(fits, LimitExceeded, "a pattern is longer than {MAX_PATTERN_BYTES} bytes");
        check_headroom(COMPILE_BYTES + COMPILE_BYTES_PER_PATTERN_BYTE * source.as_bytes().len())?;
        let translated = Translator { rest: utf8(source)? }
            .pattern()
            .map_err(|fault| fault.context(format_args!("the pattern {source:?}")))?;
        let compile = |kind| {
            let config = Regex::config().match_kind(kind);
            let compiled = with_large_stack(|| Regex::builder().configure(config).build(&translated).map_err(Box::new));
            compiled.map_err(|fault| match fault.syntax_error() {
                Some(syntax) => {
                    let cause = syntax.to_string();
                    error!(
                        InvalidModel,
                        "the pattern {source:?} is not valid: {}",
                        cause.rsplit("error: ").next().unwrap_or_default()
                    )
                }
                None => error!(LimitExceeded, "the pattern {source:?} is too large to compile"),
            })
        };
        Ok(Pattern { leftmost: compile(MatchKind::LeftmostFirst)?, longest: compile(MatchKind::All)? })
    }

    /// Compiles several patterns, with a limit on their total memory.
    pub fn all(sources: &[Text]) -> Result<Vec<Pattern>> {
        let mut total = 0;
        let compile = |source| {
            let pattern = Pattern::new(source)?;
            total += pattern.memory() as u64;
            ensure!(total <= MAX_GRAPH_BYTES, LimitExceeded, "its patterns take more than {MAX_GRAPH_BYTES} bytes");
            Ok(pattern)
        };
        sources.iter().map(compile).collect()
    }

    pub fn memory(&self) -> usize {
        self.leftmost.memory_usage() + self.longest.memory_usage()
    }

    /// The end of the longest match that begins at `start`.
    fn longest_match_end(&self, text: &[u8], start: usize) -> Option<usize> {
        Some(self.longest.search_half(&Input::new(text).range(start..).anchored(Anchored::Yes))?.offset())
    }

    /// The leftmost-longest match at or after byte `from`.
    pub fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let start = self.leftmost.search(&Input::new(text).range(from..))?.start();
        Some(start..self.longest_match_end(text.as_bytes(), start)?)
    }
}

/// Translates an RE2 pattern for `regex_automata`. That crate makes `\d`, `\s`, `\w` and `\b` Unicode-aware, and gives
/// meanings that RE2 lacks to braces, to `\<`, and to `[`, `&&` and `--` in a class.
struct Translator<'a> {
    rest: &'a str,
}

/// A part of a pattern.
enum Atom {
    Literal(char),
    Syntax(String),
}

impl Atom {
    fn text(self) -> String {
        match self {
            Atom::Literal(literal) => format!(r"\x{{{:x}}}", u32::from(literal)),
            Atom::Syntax(syntax) => syntax,
        }
    }
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Result<char> {
        let next = self.rest.chars().next().ok_or_else(|| error!(InvalidModel, "it ends too soon"))?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|&rest| self.rest = rest).is_some()
    }

    /// Consumes and returns the text before `end`, or all remaining text if there is no `end`.
    fn take_until(&mut self, end: &str) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        taken
    }

    /// Splits the remaining text at the first character that is not `allowed`, without consuming it.
    fn peek_while(&self, allowed: impl Fn(char) -> bool) -> (&'a str, &'a str) {
        self.rest.split_at(self.rest.find(|next| !allowed(next)).unwrap_or(self.rest.len()))
    }

    fn pattern(mut self) -> Result<String> {
        let mut translated = String::new();
        while !self.rest.is_empty() {
            translated += &match self.next()? {
                '\\' if self.eat("Q") => {
                    self.take_until(r"\E").chars().map(|next| Atom::Literal(next).text()).collect()
                }
                '\\' if self.eat("b") => r"(?-u:\b)".into(),
                '\\' if self.eat("B") => r"(?-u:\B)".into(),
                '\\' => self.escape()?.text(),
                '[' => self.class()?,
                '{' if !self.repetition_follows() => r"\{".into(),
                '(' if self.eat("?") => {
                    let (flags, _) = self.peek_while(|next| next.is_ascii_alphabetic() || next == '-');
                    ensure!(!flags.contains(['u', 'x', 'R']), InvalidModel, "RE2 has no flags (?{flags})");
                    "(?".into()
                }
                other => other.into(),
            };
        }
        Ok(translated)
    }

    /// Whether the `{` just consumed opens a counted repetition, such as `{2,5}`.
    fn repetition_follows(&self) -> bool {
        let (counts, after) = self.peek_while(|next| next.is_ascii_digit() || next == ',');
        after.starts_with('}') && counts.starts_with(|first| first != ',') && counts.matches(',').count() <= 1
    }

    fn escape(&mut self) -> Result<Atom> {
        let is_octal = |digit: char| digit.is_digit(8);
        let letter = self.next()?;
        let class =
            |members: &str| Atom::Syntax(format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" }));
        let code_point = |digits: &str, radix| {
            let literal = u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
            literal.map(Atom::Literal).ok_or_else(|| error!(InvalidModel, "{digits:?} is not the code of a character"))
        };
        Ok(match letter {
            'd' | 'D' => class("0-9"),
            's' | 'S' => class(r"\t\n\f\r "),
            'w' | 'W' => class("0-9A-Za-z_"),
            'p' | 'P' if self.eat("{^") => class(&format!(r"\P{{{}}}", self.take_until("}"))),
            'p' | 'P' if self.eat("{") => class(&format!(r"\p{{{}}}", self.take_until("}"))),
            'p' | 'P' => class(&format!(r"\p{}", self.next()?)),
            'x' if self.eat("{") => code_point(self.take_until("}"), 16)?,
            'x' => code_point(&String::from_iter([self.next()?, self.next()?]), 16)?,
            '0'..='7' if letter == '0' || self.rest.starts_with(is_octal) => {
                let more;
                (more, self.rest) = self.rest.split_at(self.peek_while(is_octal).0.len().min(2));
                code_point(&format!("{letter}{more}"), 8)?
            }
            'A' | 'z' => Atom::Syntax(format!(r"\{letter}")),
            'C' => bail!(Unsupported, r"\C, which matches a part of a character, is not supported"),
            'a' => Atom::Literal('\x07'),
            't' => Atom::Literal('\t'),
            'n' => Atom::Literal('\n'),
            'v' => Atom::Literal('\x0b'),
            'f' => Atom::Literal('\x0c'),
            'r' => Atom::Literal('\r'),
            _ if letter.is_ascii() && !letter.is_alphanumeric() => Atom::Literal(letter),
            _ => bail!(InvalidModel, r"RE2 has no escape \{letter}"),
        })
    }

    fn member(&mut self) -> Result<Atom> {
        let named = self.rest.starts_with("[:") && self.rest[2..].contains(":]");
        match self.next()? {
            '[' if named => Ok(Atom::Syntax(format!("[{}:]", self.take_until(":]")))),
            '\\' => self.escape(),
            literal => Ok(Atom::Literal(literal)),
        }
    }

    fn class(&mut self) -> Result<String> {
        let mut class = String::from(if self.eat("^") { "[^" } else { "[" });
        loop {
            let member = self.member()?;
            let is_range = matches!(member, Atom::Literal(_)) && !self.rest.starts_with("-]") && self.eat("-");
            class += &member.text();
            if is_range {
                class = class + "-" + &self.member()?.text();
            }
            if self.eat("]") {
                return Ok(class + "]");
            }
        }
    }
}

struct FullMatch(Pattern);

impl Operator for FullMatch {
    fn memory(&self) -> usize {
        self.0.memory()
    }

    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::Bool.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        for (matched, text) in cx.output_values::<Bool>(0)?.iter_mut().zip(cx.values::<Text>(0)?) {
            cx.resources.check_cancellation()?;
            *matched = (self.0.longest_match_end(text.as_bytes(), 0) == Some(text.as_bytes().len())).into();
        }
        Ok(())
    }
}
