//! Caches a step's output dims, so that shape inference runs again only when the inputs that it depends on change.

use smallvec::{SmallVec, smallvec};

use crate::error::Result;
use crate::limits::MAX_DIMS;
use crate::ops::{Inputs, Operator, Read, Source, infer_output_dims};
use crate::tensor::{DType, Shape, Tensor, Value};

/// The largest input, in bytes, whose contents are cached. Enough for any shape, slice bounds or pads.
const MAX_COMPARED_BYTES: usize = 2 * MAX_DIMS * size_of::<i64>();

pub struct ShapeCache {
    /// The dims of each output; `None` where they depend on the data.
    pub dims: SmallVec<[Option<Shape>; 1]>,
    /// Whether `dims` can be reused for inputs that match the fields below.
    is_valid: bool,
    /// The rank and then the dims of each non-constant input, concatenated.
    input_shapes: SmallVec<[usize; 10]>,
    /// The inputs whose elements shape inference read.
    read: Read,
    /// The bytes of the non-constant inputs in `read`, concatenated.
    contents: Vec<u8>,
}

impl ShapeCache {
    pub fn new(outputs: usize) -> Self {
        ShapeCache {
            dims: smallvec![None; outputs],
            is_valid: false,
            input_shapes: SmallVec::new(),
            read: Read::default(),
            contents: Vec::new(),
        }
    }

    #[inline]
    pub fn update(&mut self, operator: &dyn Operator, inputs: Inputs) -> Result<()> {
        if self.is_valid && self.match_inputs(inputs).is_some() { Ok(()) } else { self.infer(operator, inputs) }
    }

    /// `Some` if the inputs match the cached ones.
    #[inline]
    fn match_inputs(&self, inputs: Inputs) -> Option<()> {
        let (mut input_shapes, mut contents) = (self.input_shapes.iter(), &self.contents[..]);
        for (input, source) in inputs.sources.iter().enumerate() {
            let Source::Variable(variable) = source else { continue };
            let Value::Tensor(tensor) = &inputs.variables[*variable] else { return None };
            let dims = tensor.dims();
            if input_shapes.next() != Some(&dims.len()) || !dims.iter().all(|dim| input_shapes.next() == Some(dim)) {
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
        self.is_valid = false;
        self.read = infer_output_dims(operator, inputs, &mut self.dims)?;
        self.is_valid = self.record_inputs(inputs).is_some();
        Ok(())
    }

    /// Caches the inputs. `None` if one cannot be cached.
    fn record_inputs(&mut self, inputs: Inputs) -> Option<()> {
        self.input_shapes.clear();
        self.contents.clear();
        for (input, source) in inputs.sources.iter().enumerate() {
            let Source::Variable(variable) = source else { continue };
            let Value::Tensor(tensor) = &inputs.variables[*variable] else { return None };
            self.input_shapes.push(tensor.dims().len());
            self.input_shapes.extend_from_slice(tensor.dims());
            if self.read.has(input) {
                self.contents.extend(comparable(tensor)?);
            }
        }
        Some(())
    }
}

fn comparable(tensor: &Tensor) -> Option<&[u8]> {
    let bytes = (tensor.dtype() != DType::String).then(|| tensor.dense().stored());
    bytes.filter(|bytes| bytes.len() <= MAX_COMPARED_BYTES)
}
