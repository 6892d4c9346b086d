//! Parses the equation of an `Einsum`.

use crate::limits::{MAX_DIMS, MAX_EINSUM_OPERANDS};
use crate::ops::prelude::*;

/// An ASCII letter, or [`ELLIPSIS`] plus the index of a dim within an ellipsis, counted from the end.
pub type Label = u8;

const ELLIPSIS: Label = 128;

/// The labels of each axis of the inputs and of the output.
pub struct Equation {
    pub inputs: Vec<Vec<Label>>,
    pub output: Vec<Label>,
}

/// The labels of a term. `ellipsis_rank` maps the term's number of letters to the number of dims in its ellipsis.
fn labels(term: &str, ellipsis_rank: impl FnOnce(usize) -> Result<usize>) -> Result<Vec<Label>> {
    let parts = term.split_once("...");
    let (before, after) = parts.unwrap_or((term, ""));
    let letters = before.len() + after.len();
    ensure!(letters <= MAX_DIMS, LimitExceeded, "a term of the equation has over {MAX_DIMS} letters");
    ensure!(
        before.bytes().chain(after.bytes()).all(|letter| letter.is_ascii_alphabetic()),
        InvalidModel,
        "the term {term:?} may have only letters and one ellipsis"
    );
    let ellipsis_rank = if parts.is_some() { ellipsis_rank(letters)? } else { 0 };
    Ok(before.bytes().chain((ELLIPSIS..ELLIPSIS + ellipsis_rank as Label).rev()).chain(after.bytes()).collect())
}

fn input_labels(term: &str, input: Wire) -> Result<Vec<Label>> {
    let labels = labels(term, |letters| Ok(input.rank()?.saturating_sub(letters)))?;
    let rank = input.fact().rank().unwrap_or(labels.len());
    ensure!(rank == labels.len(), ShapeMismatch, "the term {term:?} does not fit an input of {rank} dims");
    Ok(labels)
}

impl Equation {
    pub fn read(text: &str, operands: &[Wire]) -> Result<Self> {
        ensure!(operands.len() <= MAX_EINSUM_OPERANDS, LimitExceeded, "it has over {MAX_EINSUM_OPERANDS} inputs");
        let text = text.replace(' ', "");
        let (left, right) = text.split_once("->").map_or((&text[..], None), |(left, right)| (left, Some(right)));
        let terms = left.split(',').count();
        ensure!(terms == operands.len(), InvalidModel, "the equation has {terms} terms for {} inputs", operands.len());
        let inputs: Vec<_> =
            left.split(',').zip(operands).map(|(term, &input)| input_labels(term, input)).collect::<Result<_>>()?;

        let all = inputs.concat();
        let count = |labels: &[Label], label: Label| labels.iter().filter(|&&other| other == label).count();
        let ellipsis_rank = (ELLIPSIS..=Label::MAX).take_while(|label| all.contains(label)).count();
        let unique_letters: String = (b'A'..=b'z').filter(|&letter| count(&all, letter) == 1).map(char::from).collect();
        let output = labels(right.unwrap_or(&format!("...{unique_letters}")), |_| Ok(ellipsis_rank))?;
        for &label in &output {
            let letter = char::from(label);
            ensure!(all.contains(&label), InvalidModel, "the equation's output has {letter:?}, which no input has");
            ensure!(count(&output, label) == 1, InvalidModel, "the equation's output has {letter:?} twice");
        }
        Ok(Equation { inputs, output })
    }
}
