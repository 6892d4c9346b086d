//! The dims of a step's outputs, which are inferred only when what they follow from has changed.

use smallvec::{SmallVec, smallvec};

use crate::error::Result;
use crate::limits::MAX_DIMS;
use crate::ops::{Inputs, Operator, Read, Source, size_outputs};
use crate::tensor::{DType, Shape, Tensor, Value};

/// The most bytes of a variable that are compared. Shapes, bounds and pads are no longer.
const MAX_COMPARED: usize = 2 * MAX_DIMS * size_of::<i64>();

pub struct Sizes {
    /// For each output; `None` where its dims depend on the data.
    pub dims: SmallVec<[Option<Shape>; 1]>,
    /// Whether `dims` hold for as long as the variables match what follows.
    settled: bool,
    /// The rank and the dims of each variable among the inputs.
    layouts: SmallVec<[usize; 10]>,
    /// The inputs whose elements the rule asked for, and the bytes of the variables among them.
    read: Read,
    contents: Vec<u8>,
}

impl Sizes {
    pub fn new(outputs: usize) -> Self {
        let (layouts, contents) = Default::default();
        Sizes { dims: smallvec![None; outputs], settled: false, layouts, read: Read::default(), contents }
    }

    #[inline]
    pub fn update(&mut self, operator: &dyn Operator, inputs: Inputs) -> Result<()> {
        if self.settled && self.fit(inputs).is_some() { Ok(()) } else { self.infer(operator, inputs) }
    }

    #[inline]
    fn fit(&self, inputs: Inputs) -> Option<()> {
        let (mut layouts, mut contents) = (self.layouts.iter(), &self.contents[..]);
        for (input, source) in inputs.sources.iter().enumerate() {
            let Source::Variable(variable) = source else { continue };
            let Value::Tensor(tensor) = &inputs.variables[*variable] else { return None };
            let dims = tensor.dims();
            if layouts.next() != Some(&dims.len()) || !dims.iter().all(|dim| layouts.next() == Some(dim)) {
                return None;
            }
            if self.read.has(input) {
                contents = contents.strip_prefix(comparable(tensor)?)?;
            }
        }
        Some(())
    }

    #[inline(never)]
    fn infer(&mut self, operator: &dyn Operator, inputs: Inputs) -> Result<()> {
        self.settled = false;
        self.read = size_outputs(operator, inputs, &mut self.dims)?;
        self.settled = self.note(inputs).is_some();
        Ok(())
    }

    fn note(&mut self, inputs: Inputs) -> Option<()> {
        self.layouts.clear();
        self.contents.clear();
        for (input, source) in inputs.sources.iter().enumerate() {
            let Source::Variable(variable) = source else { continue };
            let Value::Tensor(tensor) = &inputs.variables[*variable] else { return None };
            self.layouts.push(tensor.dims().len());
            self.layouts.extend_from_slice(tensor.dims());
            if self.read.has(input) {
                self.contents.extend(comparable(tensor)?);
            }
        }
        Some(())
    }
}

fn comparable(tensor: &Tensor) -> Option<&[u8]> {
    let bytes = (tensor.dtype() != DType::String).then(|| tensor.dense().stored());
    bytes.filter(|bytes| bytes.len() <= MAX_COMPARED)
}
