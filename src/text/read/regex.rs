//! Regular expressions, which a `tokenizer.json` has in the syntax of Oniguruma.
//!
//! What the two syntaxes read differently is refused.

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerlKind, ClassSetItem, Flag, FlagsItemKind, GroupKind};

use crate::error::{Error, Result, ensure, error};
use crate::limits::MOST_PATTERN_BYTES;
use crate::text::prepare::Pattern;

/// The one use of lookahead in the patterns of language models, and their end.
const LAST_SPACE_GOES_ON: &str = r"|\s+(?!\S)|\s+";

pub fn literal(text: &str) -> Result<Pattern> {
    text.parse().map(Pattern::Char).or_else(|_| oniguruma(&regex_syntax::escape(text)))
}

pub fn oniguruma(source: &str) -> Result<Pattern> {
    ensure!(source.len() <= MOST_PATTERN_BYTES, LimitExceeded, "a pattern is longer than {MOST_PATTERN_BYTES} bytes");
    let refuse = |cause: &dyn ToString| error!(Unsupported, "the pattern {source:?}: {}", cause.to_string());
    let head = source.strip_suffix(LAST_SPACE_GOES_ON);
    let tree = ast::parse::Parser::new().parse(head.unwrap_or(source)).map_err(|fault| refuse(fault.kind()))?;
    ast::visit(&tree, Differences).map_err(|what| refuse(&format!("{what} is not supported")))?;
    match head {
        Some(head) => compile(&[head, r"\s+"]),
        None => compile(&[source]),
    }
    .map_err(|fault| fault.within(format_args!("the pattern {source:?}")))
}

pub fn compile(sources: &[&str]) -> Result<Pattern> {
    let unsupported = |fault: regex_syntax::Error| -> Error {
        error!(Unsupported, "{}", fault.to_string().rsplit("error: ").next().unwrap_or_default())
    };
    let trees = syntax::parse_many_with(sources, &syntax::Config::new().multi_line(true)).map_err(unsupported)?;
    ensure!(trees.iter().all(|tree| tree.properties().minimum_len() != Some(0)), Unsupported, "it matches empty text");
    let compiled = Regex::builder().build_many_from_hir(&trees);
    compiled.map(Pattern::Regex).map_err(|_| error!(LimitExceeded, "it is too large to compile"))
}

struct Differences;

impl ast::Visitor for Differences {
    type Output = ();
    type Err = &'static str;

    fn finish(self) -> Result<(), Self::Err> {
        Ok(())
    }

    fn visit_pre(&mut self, tree: &Ast) -> Result<(), Self::Err> {
        let only_case =
            |flags: &ast::Flags| flags.items.iter().all(|item| item.kind == FlagsItemKind::Flag(Flag::CaseInsensitive));
        match tree {
            Ast::Flags(_) => Err("a flag outside a group"),
            Ast::Group(group) if matches!(&group.kind, GroupKind::NonCapturing(flags) if !only_case(flags)) => {
                Err("a flag other than i")
            }
            Ast::Repetition(outer) if matches!(*outer.ast, Ast::Repetition(_)) => Err("a possessive repetition"),
            Ast::Repetition(outer) if !outer.greedy && matches!(outer.op.kind, ast::RepetitionKind::Range(_)) => {
                Err("a question mark after braces")
            }
            Ast::Assertion(assertion) => match assertion.kind {
                AssertionKind::StartLine
                | AssertionKind::EndLine
                | AssertionKind::StartText
                | AssertionKind::EndText => Ok(()),
                _ => Err("a word boundary"),
            },
            Ast::ClassPerl(class) if class.kind == ClassPerlKind::Word => Err(r"\w"),
            Ast::ClassUnicode(class) if matches!(class.kind, ast::ClassUnicodeKind::OneLetter(_)) => {
                Err(r"\p without braces")
            }
            _ => Ok(()),
        }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            ClassSetItem::Ascii(_) => Err("a POSIX class"),
            ClassSetItem::Perl(class) if class.kind == ClassPerlKind::Word => Err(r"\w"),
            _ => Ok(()),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, operation: &ast::ClassSetBinaryOp) -> Result<(), Self::Err> {
        if operation.kind == ast::ClassSetBinaryOpKind::Intersection { Ok(()) } else { Err("-- or ~~ in a class") }
    }
}
