//! The backtracker's instructions, and compiling a pattern to them.

use std::collections::BTreeMap;
use std::rc::Rc;

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::tree::{Direction, Node, Quantifier};
use crate::error::{Result, ensure};
use crate::limits::MAX_PATTERN_SIZE;

/// Each memoized loop costs two bits for each byte of a text. Any further loops are not memoized.
const MAX_MEMOS: u32 = 64;

/// The index of an instruction.
pub type Label = u32;

const MATCH: Label = 0;

#[derive(Clone, Copy)]
pub enum Instruction {
    /// The end of the pattern, of a lookaround or of an atomic group.
    Match,
    /// Steps over one character of a class.
    Char {
        class: u32,
        direction: Direction,
        next: Label,
    },
    /// Tries the first label, and backtracks to the second if that fails.
    Split(Label, Label),
    /// The head of a loop, whose outcome at each position is remembered.
    Memo {
        index: u32,
        next: Label,
    },
    Look {
        body: Label,
        negated: bool,
        next: Label,
    },
    Atomic {
        body: Label,
        next: Label,
    },
    /// Records the position where an iteration starts.
    Mark {
        index: u32,
        next: Label,
    },
    /// Leaves the loop if the iteration was empty.
    Progress {
        index: u32,
        again: Label,
        exit: Label,
    },
}

pub struct CharSet {
    ascii: [bool; 128],
    ranges: Vec<ClassUnicodeRange>,
}

impl CharSet {
    fn new(class: &ClassUnicode) -> CharSet {
        let ranges = class.ranges().to_vec();
        CharSet { ascii: std::array::from_fn(|code| in_ranges(&ranges, char::from(code as u8))), ranges }
    }

    #[inline]
    pub fn contains(&self, c: char) -> bool {
        self.ascii.get(c as usize).copied().unwrap_or_else(|| in_ranges(&self.ranges, c))
    }
}

fn in_ranges(ranges: &[ClassUnicodeRange], c: char) -> bool {
    ranges.get(ranges.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
}

#[derive(Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    pub start: Label,
    pub classes: Vec<CharSet>,
    pub memo_count: u32,
    pub mark_count: u32,
}

impl Program {
    pub fn new(tree: &Node) -> Result<Program> {
        let mut compiler = Compiler::default();
        compiler.add(Instruction::Match);
        let start = compiler.compile(tree, Scope { direction: Direction::Ahead, memoizes: true }, MATCH)?;
        Ok(Program { start, ..compiler.program })
    }
}

#[derive(Clone, Copy)]
struct Scope {
    /// A lookbehind is matched backwards.
    direction: Direction,
    /// False inside a loop whose body can match the empty string, where an outcome also depends on where the iteration
    /// started.
    memoizes: bool,
}

#[derive(Default)]
struct Compiler {
    program: Program,
    class_indices: BTreeMap<*const ClassUnicode, u32>,
    /// The number of nodes and class ranges compiled so far.
    size: usize,
}

impl Compiler {
    fn add(&mut self, instruction: Instruction) -> Label {
        self.program.instructions.push(instruction);
        self.program.instructions.len() as Label - 1
    }

    /// Emits instructions that match `node` and then jump to `next`. Returns the label of the first one.
    fn compile(&mut self, node: &Node, scope: Scope, next: Label) -> Result<Label> {
        self.size += 1;
        ensure!(self.size <= MAX_PATTERN_SIZE, LimitExceeded, "it is too large to compile");
        let instruction = match node {
            Node::Class(class) => Instruction::Char { class: self.class(class), direction: scope.direction, next },
            Node::Concat(parts) => {
                let prepend = |next, part| self.compile(part, scope, next);
                return match scope.direction {
                    Direction::Ahead => parts.iter().rev().try_fold(next, prepend),
                    Direction::Behind => parts.iter().try_fold(next, prepend),
                };
            }
            Node::Alternation(branches) => {
                let mut others = None;
                for branch in branches.iter().rev() {
                    let start = self.compile(branch, scope, next)?;
                    others = Some(others.map_or(start, |others| self.add(Instruction::Split(start, others))));
                }
                return Ok(others.unwrap_or(next));
            }
            Node::Repeat(body, quantifier) => return self.repeat(body, *quantifier, scope, next),
            &Node::Look { ref body, direction, negated } => {
                let body = self.compile(body, Scope { direction, memoizes: true }, MATCH)?;
                Instruction::Look { body, negated, next }
            }
            Node::Atomic(body) => {
                let is_ahead = scope.direction == Direction::Ahead;
                ensure!(is_ahead, Unsupported, "an atomic group in a lookbehind is not supported");
                Instruction::Atomic { body: self.compile(body, scope, MATCH)?, next }
            }
        };
        Ok(self.add(instruction))
    }

    fn class(&mut self, class: &Rc<ClassUnicode>) -> u32 {
        *self.class_indices.entry(Rc::as_ptr(class)).or_insert_with(|| {
            self.size += class.ranges().len();
            self.program.classes.push(CharSet::new(class));
            self.program.classes.len() as u32 - 1
        })
    }

    /// Counted repetitions are unrolled.
    fn repeat(&mut self, body: &Node, quantifier: Quantifier, scope: Scope, exit: Label) -> Result<Label> {
        let Quantifier { mut min, max, greedy } = quantifier;
        let choice = |again| if greedy { Instruction::Split(again, exit) } else { Instruction::Split(exit, again) };
        let mut start = exit;
        if let Some(max) = max {
            for _ in min..max {
                let again = self.compile(body, scope, start)?;
                start = self.add(choice(again));
            }
        } else {
            // A placeholder, which becomes the loop's `Split` once the body has a label.
            let split = self.add(Instruction::Match);
            start = self.add_memo(split, scope);
            let again = if body.can_be_empty() {
                self.compile_with_progress_check(body, scope, start, exit)?
            } else {
                let again = self.compile(body, scope, start)?;
                if min > 0 {
                    (start, min) = (again, min - 1);
                }
                again
            };
            self.program.instructions[split as usize] = choice(again);
        }
        (0..min).try_fold(start, |next, _| self.compile(body, scope, next))
    }

    fn add_memo(&mut self, next: Label, scope: Scope) -> Label {
        let index = self.program.memo_count;
        if !scope.memoizes || index == MAX_MEMOS {
            return next;
        }
        self.program.memo_count += 1;
        self.add(Instruction::Memo { index, next })
    }

    fn compile_with_progress_check(&mut self, body: &Node, scope: Scope, again: Label, exit: Label) -> Result<Label> {
        let index = self.program.mark_count;
        self.program.mark_count += 1;
        let check = self.add(Instruction::Progress { index, again, exit });
        let next = self.compile(body, Scope { memoizes: false, ..scope }, check)?;
        Ok(self.add(Instruction::Mark { index, next }))
    }
}
