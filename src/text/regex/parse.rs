//! Oniguruma's syntax, read with the parser of `regex-syntax`.
//!
//! Where the two syntaxes disagree, a pattern gets Oniguruma's meaning or is rejected.

use std::collections::BTreeMap;
use std::rc::Rc;

use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerlKind, ClassSet, ClassSetItem, Flag, FlagsItemKind};
use regex_syntax::ast::{HexLiteralKind, LiteralKind, RepetitionKind, RepetitionRange};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::tree::Direction::{self, Ahead, Behind};
use super::tree::{Node, Quantifier, class_of};
use crate::error::{Error, Result, ensure, error};

/// The groups that `regex-syntax` lacks.
#[derive(Clone, Copy)]
enum Extension {
    Positive(Direction),
    Negative(Direction),
    Atomic,
}

const EXTENSIONS: [(&str, Extension); 5] = [
    ("(?=", Extension::Positive(Ahead)),
    ("(?!", Extension::Negative(Ahead)),
    ("(?<=", Extension::Positive(Behind)),
    ("(?<!", Extension::Negative(Behind)),
    ("(?>", Extension::Atomic),
];

/// Word characters in Unicode's guidelines, but not in Oniguruma.
const JOINERS: &str = "\u{200c}\u{200d}";
/// Word characters in Oniguruma, except between brackets.
const LATIN_1_NUMBERS: &str = "²³¹¼½¾";

pub fn parse(source: &str) -> Result<Node> {
    let rest = source.strip_prefix("(?i)");
    let (pattern, extensions) = rewrite_extensions(rest.unwrap_or(source));
    let ast = ast::parse::Parser::new().parse(&pattern).map_err(|error| error!(Unsupported, "{}", error.kind()))?;
    let mut translator = Translator { pattern: &pattern, extensions, classes: BTreeMap::new() };
    let tree = translator.node(&ast, rest.is_some())?;
    ensure!(translator.extensions.is_empty(), Unsupported, "its brackets are ambiguous");
    Ok(tree)
}

/// Rewrites each extension as a non-capturing group, and records the group's offset. Also drops the backslashes that
/// have no meaning in Oniguruma.
fn rewrite_extensions(mut rest: &str) -> (String, BTreeMap<usize, Extension>) {
    let mut pattern = String::new();
    let mut extensions = BTreeMap::new();
    let mut open_brackets = 0usize;
    loop {
        let extension = EXTENSIONS.iter().find(|(opening, _)| open_brackets == 0 && rest.starts_with(opening));
        if let Some(&(opening, extension)) = extension {
            extensions.insert(pattern.len(), extension);
            pattern += "(?:";
            rest = &rest[opening.len()..];
            continue;
        }
        let mut chars = rest.chars();
        let token = match (chars.next(), chars.next()) {
            (None, _) => return (pattern, extensions),
            (Some('\\'), Some(next)) if matches!(next, '<' | '>') || !next.is_ascii() => 1..1 + next.len_utf8(),
            (Some('\\'), Some(_)) => 0..2,
            (Some('['), _) => {
                open_brackets += 1;
                // A `]` right after `[` or `[^` is a member of the class.
                0..["[^]", "[]"].iter().find(|start| rest.starts_with(**start)).map_or(1, |start| start.len())
            }
            (Some(']'), _) => {
                open_brackets = open_brackets.saturating_sub(1);
                0..1
            }
            (Some(other), _) => 0..other.len_utf8(),
        };
        pattern += &rest[token.clone()];
        rest = &rest[token.end..];
    }
}

fn unsupported(what: &str) -> Error {
    error!(Unsupported, "{what} is not supported")
}

struct Translator<'a> {
    pattern: &'a str,
    /// The extension groups that have not been translated yet, by their offsets in `pattern`.
    extensions: BTreeMap<usize, Extension>,
    /// A cache of classes, keyed by their source text and whether case is ignored.
    classes: BTreeMap<(&'a str, bool), Rc<ClassUnicode>>,
}

impl<'a> Translator<'a> {
    fn text(&self, span: &ast::Span) -> &'a str {
        &self.pattern[span.start.offset..span.end.offset]
    }

    fn node(&mut self, ast: &Ast, ignores_case: bool) -> Result<Node> {
        let text = self.text(ast.span());
        match ast {
            Ast::Empty(_) => Ok(Node::Concat(Vec::new())),
            Ast::Flags(_) => Err(unsupported("a flag outside a group")),
            Ast::Dot(_) => Ok(Node::any_but("\n")),
            Ast::Literal(literal) => {
                self.class(text, ignores_case, |_| Ok(case_folded(range(literal, literal)?, ignores_case)))
            }
            // Oniguruma ignores case only in literals and between brackets.
            Ast::ClassUnicode(class) => self.class(text, false, |this| this.property(class)),
            Ast::ClassPerl(class) => {
                self.class(text, false, |_| perl_class(&class.kind, class.negated, LATIN_1_NUMBERS))
            }
            Ast::ClassBracketed(class) => self.class(text, ignores_case, |this| this.bracketed(class, ignores_case)),
            Ast::Assertion(assertion) => self.assertion(&assertion.kind),
            Ast::Repetition(repetition) => self.repetition(repetition, ignores_case),
            Ast::Group(group) => self.group(group, ignores_case),
            Ast::Alternation(branches) => self.nodes(&branches.asts, ignores_case).map(Node::Alternation),
            Ast::Concat(parts) => self.nodes(&parts.asts, ignores_case).map(Node::Concat),
        }
    }

    fn nodes(&mut self, asts: &[Ast], ignores_case: bool) -> Result<Vec<Node>> {
        asts.iter().map(|ast| self.node(ast, ignores_case)).collect()
    }

    fn group(&mut self, group: &ast::Group, mut ignores_case: bool) -> Result<Node> {
        if let Some(flags) = group.flags() {
            let is_known =
                |kind: &FlagsItemKind| kind.is_negation() || *kind == FlagsItemKind::Flag(Flag::CaseInsensitive);
            if !flags.items.iter().all(|item| is_known(&item.kind)) {
                return Err(unsupported("a flag other than i"));
            }
            ignores_case = flags.flag_state(Flag::CaseInsensitive).unwrap_or(ignores_case);
        }
        let body = self.node(&group.ast, ignores_case)?;
        Ok(match self.extensions.remove(&group.span.start.offset) {
            None => body,
            Some(Extension::Positive(direction)) => body.lookaround(direction),
            Some(Extension::Negative(direction)) => body.negative_lookaround(direction),
            Some(Extension::Atomic) => body.atomic(),
        })
    }

    fn repetition(&mut self, repetition: &ast::Repetition, ignores_case: bool) -> Result<Node> {
        let ast::Repetition { op, greedy, ast: inner, .. } = repetition;
        if self.text(&op.span).contains(char::is_whitespace) {
            return Err(unsupported("a space between braces"));
        }
        let body = self.node(inner, ignores_case)?;
        if let Ast::Repetition(inner) = &**inner {
            if matches!(*inner.ast, Ast::Repetition(_)) || !greedy {
                return Err(unsupported("a run of three quantifiers"));
            }
            // A `+` makes the quantifier before it possessive, but after braces or a lazy quantifier it is another
            // repetition.
            if op.kind == RepetitionKind::OneOrMore && matches!(self.text(&inner.op.span), "?" | "*" | "+") {
                return Ok(body.atomic());
            }
        }
        let repeat = |body, min, max, greedy| Node::Repeat(Box::new(body), Quantifier { min, max, greedy });
        Ok(match op.kind {
            RepetitionKind::ZeroOrOne => repeat(body, 0, Some(1), *greedy),
            RepetitionKind::ZeroOrMore => repeat(body, 0, None, *greedy),
            RepetitionKind::OneOrMore => repeat(body, 1, None, *greedy),
            RepetitionKind::Range(RepetitionRange::AtLeast(min)) => repeat(body, min, None, *greedy),
            RepetitionKind::Range(RepetitionRange::Bounded(min, max)) => repeat(body, min, Some(max), *greedy),
            // `x{2}?` is `(?:x{2})?`.
            RepetitionKind::Range(RepetitionRange::Exactly(count)) => {
                let exact = repeat(body, count, Some(count), true);
                if *greedy { exact } else { repeat(exact, 0, Some(1), true) }
            }
        })
    }

    fn assertion(&mut self, kind: &AssertionKind) -> Result<Node> {
        Ok(match kind {
            AssertionKind::StartText => Node::any_but("").negative_lookaround(Behind),
            AssertionKind::EndText => Node::any_but("").negative_lookaround(Ahead),
            // No line starts after a final line feed.
            AssertionKind::StartLine => {
                Node::Concat(vec![Node::any_but("\n").negative_lookaround(Behind), Node::any_but("").lookaround(Ahead)])
            }
            AssertionKind::EndLine => Node::any_but("\n").negative_lookaround(Ahead),
            AssertionKind::WordBoundary => self.word_boundary()?,
            AssertionKind::NotWordBoundary => self.word_boundary()?.negative_lookaround(Ahead),
            _ => return Err(unsupported(r"\b with braces")),
        })
    }

    fn word_boundary(&mut self) -> Result<Node> {
        let word = self.class(r"\w", false, |_| perl_class(&ClassPerlKind::Word, false, LATIN_1_NUMBERS))?;
        let side = |inside, outside| {
            Node::Concat(vec![word.clone().lookaround(inside), word.clone().negative_lookaround(outside)])
        };
        Ok(Node::Alternation(vec![side(Behind, Ahead), side(Ahead, Behind)]))
    }

    fn class(
        &mut self,
        text: &'a str,
        ignores_case: bool,
        make: impl FnOnce(&Self) -> Result<ClassUnicode>,
    ) -> Result<Node> {
        let key = (text, ignores_case);
        if !self.classes.contains_key(&key) {
            self.classes.insert(key, Rc::new(make(self)?));
        }
        Ok(Node::Class(self.classes[&key].clone()))
    }

    fn bracketed(&self, class: &ast::ClassBracketed, ignores_case: bool) -> Result<ClassUnicode> {
        Ok(negated_if(class.negated, case_folded(self.set(&class.kind)?, ignores_case)))
    }

    fn set(&self, set: &ClassSet) -> Result<ClassUnicode> {
        match set {
            ClassSet::Item(item) => self.item(item),
            ClassSet::BinaryOp(operation) if operation.kind == ast::ClassSetBinaryOpKind::Intersection => {
                let mut class = self.set(&operation.lhs)?;
                class.intersect(&self.set(&operation.rhs)?);
                Ok(class)
            }
            ClassSet::BinaryOp(_) => Err(unsupported("-- or ~~ in a class")),
        }
    }

    fn item(&self, item: &ClassSetItem) -> Result<ClassUnicode> {
        match item {
            ClassSetItem::Empty(_) => Ok(ClassUnicode::empty()),
            ClassSetItem::Literal(literal) => range(literal, literal),
            ClassSetItem::Range(ends) => range(&ends.start, &ends.end),
            ClassSetItem::Ascii(_) => Err(unsupported("a POSIX class")),
            ClassSetItem::Unicode(class) => self.property(class),
            ClassSetItem::Perl(class) => perl_class(&class.kind, class.negated, ""),
            ClassSetItem::Bracketed(class) => self.bracketed(class, false),
            ClassSetItem::Union(union) => {
                let mut class = ClassUnicode::empty();
                union.items.iter().try_for_each(|item| self.item(item).map(|other| class.union(&other)))?;
                Ok(class)
            }
        }
    }

    fn property(&self, class: &ast::ClassUnicode) -> Result<ClassUnicode> {
        match class.kind {
            ast::ClassUnicodeKind::OneLetter(_) => Err(unsupported(r"\p without braces")),
            _ => unicode_table(self.text(&class.span)),
        }
    }
}

/// The class of a range of literals. Oniguruma reads `\x80` and above as raw bytes. No character starts with `\x80` to
/// `\xbf`, so those match nothing.
fn range(first: &ast::Literal, last: &ast::Literal) -> Result<ClassUnicode> {
    let is_byte = |end: &ast::Literal| end.kind == LiteralKind::HexFixed(HexLiteralKind::X) && !end.c.is_ascii();
    for end in [first, last] {
        if is_byte(end) && (end.c > '\u{bf}' || !is_byte(last)) {
            return Err(unsupported(r"a byte of UTF-8, such as \xc3 without braces,"));
        }
        if end.kind == LiteralKind::HexFixed(HexLiteralKind::UnicodeLong) {
            return Err(unsupported(r"\U"));
        }
    }
    let last = if is_byte(last) { '\x7f' } else { last.c };
    Ok(ClassUnicode::new((first.c <= last).then(|| ClassUnicodeRange::new(first.c, last))))
}

fn perl_class(kind: &ClassPerlKind, negated: bool, extra_word_characters: &str) -> Result<ClassUnicode> {
    let class = match kind {
        ClassPerlKind::Digit => unicode_table(r"\d")?,
        ClassPerlKind::Space => unicode_table(r"\s")?,
        ClassPerlKind::Word => {
            let mut class = unicode_table(r"\w")?;
            class.difference(&class_of(JOINERS));
            class.union(&class_of(extra_word_characters));
            class
        }
    };
    Ok(negated_if(negated, class))
}

/// The characters of an escape such as `\p{Lu}`.
fn unicode_table(escape: &str) -> Result<ClassUnicode> {
    match regex_syntax::parse(escape).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => Ok(class),
        Ok(HirKind::Class(Class::Bytes(class))) if class.ranges().is_empty() => Ok(ClassUnicode::empty()),
        Ok(HirKind::Literal(only)) => Ok(class_of(&String::from_utf8_lossy(&only.0))),
        _ => Err(unsupported(&format!("the property {escape}"))),
    }
}

fn case_folded(mut class: ClassUnicode, ignores_case: bool) -> ClassUnicode {
    if ignores_case {
        class.case_fold_simple();
    }
    class
}

fn negated_if(negated: bool, mut class: ClassUnicode) -> ClassUnicode {
    if negated {
        class.negate();
    }
    class
}
