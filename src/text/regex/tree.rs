//! The syntax tree of a pattern. Anchors and word boundaries are expressed as lookaround.

use std::rc::Rc;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Ahead,
    Behind,
}

#[derive(Clone, PartialEq)]
pub enum Node {
    /// One character of a class. A class that occurs several times in a pattern is shared, since it may take kilobytes.
    Class(Rc<ClassUnicode>),
    Concat(Vec<Node>),
    Alternation(Vec<Node>),
    Repeat(Box<Node>, Quantifier),
    Look {
        body: Box<Node>,
        direction: Direction,
        negated: bool,
    },
    /// An atomic group, which is never backtracked into once it has matched.
    Atomic(Box<Node>),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Quantifier {
    pub min: u32,
    pub max: Option<u32>,
    pub greedy: bool,
}

pub fn class_of(chars: &str) -> ClassUnicode {
    ClassUnicode::new(chars.chars().map(|c| ClassUnicodeRange::new(c, c)))
}

impl Node {
    /// Matches any character that is not in `chars`.
    pub fn any_but(chars: &str) -> Node {
        let mut class = class_of(chars);
        class.negate();
        Node::Class(Rc::new(class))
    }

    pub fn lookaround(self, direction: Direction) -> Node {
        Node::Look { body: Box::new(self), direction, negated: false }
    }

    pub fn negative_lookaround(self, direction: Direction) -> Node {
        Node::Look { body: Box::new(self), direction, negated: true }
    }

    pub fn atomic(self) -> Node {
        match &self {
            // `x++` is `x+(?!x)`, whose failures the backtracker can memoize.
            Node::Repeat(body, Quantifier { max: None, greedy: true, .. }) if matches!(**body, Node::Class(_)) => {
                let end = Node::clone(body).negative_lookaround(Direction::Ahead);
                Node::Concat(vec![self, end])
            }
            _ => Node::Atomic(Box::new(self)),
        }
    }

    pub fn can_be_empty(&self) -> bool {
        match self {
            Node::Class(_) => false,
            Node::Concat(parts) => parts.iter().all(Node::can_be_empty),
            Node::Alternation(branches) => branches.iter().any(Node::can_be_empty),
            Node::Repeat(body, quantifier) => quantifier.min == 0 || body.can_be_empty(),
            Node::Look { .. } => true,
            Node::Atomic(body) => body.can_be_empty(),
        }
    }
}
