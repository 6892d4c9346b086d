//! A backtracking matcher. It memoizes the outcome of each loop at each position, across all matches in a text, so that
//! no loop scans the same text twice. A limit on steps stops the patterns that are still slow.

use std::ops::Range;

use super::program::{Instruction, Label, Program};
use super::tree::Direction;
use crate::error::{Error, Result, error};
use crate::limits::{MAX_PATTERN_CHOICES, MAX_PATTERN_STEPS};
use crate::text::memory::MemoryTracker;

/// Added to a text's length when computing the limits for each byte, so that short texts get enough steps too.
const SLACK_BYTES: usize = 4;

/// An entry of the backtracking stack, which is acted on when a failure pops it.
#[derive(Clone, Copy)]
enum Frame {
    Retry { label: Label, at: u32 },
    RecordFailure { index: u32, at: u32 },
    RestoreMark { index: u32, at: u32 },
}

/// The memo's two bits for a loop and a position.
const FAILS: u8 = 1;
const SUCCEEDS: u8 = 2;

pub struct Backtracker<'a> {
    program: &'a Program,
    text: &'a str,
    stack: Vec<Frame>,
    memo: Vec<u8>,
    /// For each loop that can match the empty string, the position where its current iteration started.
    marks: Vec<u32>,
    steps_left: usize,
    max_frames: usize,
    memory: MemoryTracker,
}

#[cold]
fn limit_error(limit: usize, what: &str) -> Error {
    error!(LimitExceeded, "a pattern of the tokenizer needs over {limit} {what} for each byte of the text")
}

impl<'a> Backtracker<'a> {
    pub fn new(program: &'a Program, text: &'a str) -> Result<Self> {
        let mut memory = MemoryTracker::default();
        let mut memo = Vec::new();
        let memo_bytes = (text.len() + 1).saturating_mul(program.memo_count as usize).div_ceil(4);
        memory.reserve(&mut memo, memo_bytes)?;
        memo.resize(memo_bytes, 0);
        let scale_to_text = |limit: usize| limit.saturating_mul(text.len() + SLACK_BYTES);
        Ok(Backtracker {
            program,
            text,
            stack: Vec::new(),
            memo,
            marks: vec![0; program.mark_count as usize],
            steps_left: scale_to_text(MAX_PATTERN_STEPS),
            max_frames: scale_to_text(MAX_PATTERN_CHOICES),
            memory,
        })
    }

    /// The leftmost match that starts at `from` or later.
    pub fn find(&mut self, from: usize) -> Result<Option<Range<usize>>> {
        let text = self.text;
        for start in (from..=text.len()).filter(|&at| text.is_char_boundary(at)) {
            if let Some(end) = self.run(self.program.start, start, false)? {
                return Ok(Some(start..end));
            }
        }
        Ok(None)
    }

    /// Runs the program from `label`, and returns the end of the first match. For a lookaround, only success or failure
    /// is meaningful, and the position is arbitrary.
    fn run(&mut self, mut label: Label, mut at: usize, is_lookaround: bool) -> Result<Option<usize>> {
        let base = self.stack.len();
        loop {
            self.steps_left = self.steps_left.checked_sub(1).ok_or_else(|| limit_error(MAX_PATTERN_STEPS, "steps"))?;
            let next = match self.program.instructions[label as usize] {
                Instruction::Match => break,
                Instruction::Char { class, direction, next } => {
                    self.match_char(class, direction, at).map(|at| (next, at))
                }
                Instruction::Split(first, second) => {
                    self.push(Frame::Retry { label: second, at: at as u32 })?;
                    Some((first, at))
                }
                Instruction::Memo { index, next } => match self.memoized(index, at) {
                    FAILS => None,
                    SUCCEEDS => break,
                    _ => {
                        self.push(Frame::RecordFailure { index, at: at as u32 })?;
                        Some((next, at))
                    }
                },
                Instruction::Look { body, negated, next } => {
                    (self.run(body, at, true)?.is_some() != negated).then_some((next, at))
                }
                Instruction::Atomic { body, next } => self.run(body, at, false)?.map(|end| (next, end)),
                Instruction::Mark { index, next } => {
                    let earlier = std::mem::replace(&mut self.marks[index as usize], at as u32);
                    self.push(Frame::RestoreMark { index, at: earlier })?;
                    Some((next, at))
                }
                Instruction::Progress { index, again, exit } => {
                    Some((if self.marks[index as usize] as usize == at { exit } else { again }, at))
                }
            };
            let Some(next) = next.or_else(|| self.backtrack(base)) else { return Ok(None) };
            (label, at) = next;
        }
        // The loops that are still on the stack have led to this match.
        while is_lookaround && self.stack.len() > base {
            if let Some(Frame::RecordFailure { index, at }) = self.stack.pop() {
                self.record(index, at as usize, SUCCEEDS);
            }
        }
        self.stack.truncate(base);
        Ok(Some(at))
    }

    #[inline]
    fn match_char(&self, class: u32, direction: Direction, at: usize) -> Option<usize> {
        let (c, past) = match direction {
            Direction::Ahead => self.text[at..].chars().next().map(|c| (c, at + c.len_utf8()))?,
            Direction::Behind => self.text[..at].chars().next_back().map(|c| (c, at - c.len_utf8()))?,
        };
        self.program.classes[class as usize].contains(c).then_some(past)
    }

    #[inline]
    fn push(&mut self, frame: Frame) -> Result<()> {
        if self.stack.len() == self.max_frames {
            return Err(limit_error(MAX_PATTERN_CHOICES, "open choices"));
        }
        self.memory.push(&mut self.stack, frame)
    }

    /// Unwinds the stack to the latest untried alternative above `base`, and returns where to resume.
    #[inline]
    fn backtrack(&mut self, base: usize) -> Option<(Label, usize)> {
        while self.stack.len() > base {
            match self.stack.pop()? {
                Frame::Retry { label, at } => return Some((label, at as usize)),
                Frame::RecordFailure { index, at } => self.record(index, at as usize, FAILS),
                Frame::RestoreMark { index, at } => self.marks[index as usize] = at,
            }
        }
        None
    }

    /// The byte index and the bit shift of a memo entry.
    #[inline]
    fn memo_position(&self, index: u32, at: usize) -> (usize, usize) {
        let entry = at * self.program.memo_count as usize + index as usize;
        (entry / 4, entry % 4 * 2)
    }

    #[inline]
    fn memoized(&self, index: u32, at: usize) -> u8 {
        let (byte, shift) = self.memo_position(index, at);
        (self.memo[byte] >> shift) & (FAILS | SUCCEEDS)
    }

    #[inline]
    fn record(&mut self, index: u32, at: usize, outcome: u8) {
        let (byte, shift) = self.memo_position(index, at);
        self.memo[byte] |= outcome << shift;
    }
}
