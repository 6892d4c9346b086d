//! Rows times one matrix, which is nearly always a weight.

use cameo_kernels::gemm::{self, Left, Packed};

use super::Ending;
use crate::ops::prelude::*;

pub struct Linear {
    /// Whether the weights are stored as `[columns, depth]`.
    transposed: bool,
    ending: Ending,
}

impl Linear {
    pub fn read(settings: &Settings) -> Built {
        built(Linear { transposed: settings.or("transposed", false)?, ending: Ending::read(settings)? })
    }

    fn depth_and_columns<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.transposed { [second, first] } else { [first, second] }
    }
}

impl Operator for Linear {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (mut dims, weights) = (inputs.own_dims(0)?, self.depth_and_columns(inputs.ranked(1)?));
        let fits = dims.last().is_some_and(|depth| !depth.differs(&weights[0]));
        ensure!(fits, ShapeMismatch, "dims {} and {} cannot be multiplied", Shown(&dims), Shown(&weights));
        dims.pop();
        dims.push(weights[1].clone());
        Ending::infer(inputs, dims)
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, &[height, width]) = (input, weights.dims) else { return Ok(None) };
        let [depth, columns] = self.depth_and_columns([height, width]);
        let mut packed = Buffer::of_floats(gemm::packed_len(resources.isa, depth, columns), resources.budget)?;
        let source = gemm::Source::matrix(weights.values()?, [depth, columns], self.depth_and_columns([width, 1]));
        gemm::pack(resources.isa, resources.team, &source, packed.floats_mut());
        Ok(Some(packed))
    }

    fn rows_packed_apart(&self, input: usize, _: DType, dims: &[usize], resources: Resources) -> Option<usize> {
        (input == 1 && dims.len() == 2 && self.transposed).then(|| gemm::panel_width(resources.isa))
    }

    fn products_per_result(&self, inputs: Inputs) -> usize {
        inputs.dims(0).last().copied().unwrap_or(0)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, team, mut spare) = (cx.input(0), cx.team(), None);
        let [depth, columns] = self.depth_and_columns([cx.dims(1)[0], cx.dims(1)[1]]);
        let mut dims = Shape::from(&input.dims[..input.rank() - 1]);
        let left = Left::new(input.values()?, dims.iter().product(), depth, depth);
        let right = Packed::new(cx.isa(), depth, columns, cx.packed(self, 1, &mut spare)?.floats());
        dims.push(columns);
        self.ending.run(cx, &dims, |epilogue, output| gemm::gemm(team, &left, &right, &epilogue, output, columns))
    }
}
