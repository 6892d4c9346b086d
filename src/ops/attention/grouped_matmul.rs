//! `GroupedMatMul`: each row times the matrices of the experts that were chosen for it.

use cameo_kernels::gemm::{self, Epilogue, Lhs, Packed};

use crate::ops::layout::{ANY, expect, expect_rank};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("GroupedMatMul", 29, grouped_matmul).inputs(3, 4).alike(2),
    Schema::native("ExpertProducts", 1, |reader| built(ExpertProducts { transposed: reader.required("transposed")? }))
        .of(Types::F32)
        .inputs(3, 4)
        .alike(2)
        .within(PRIVATE),
];

fn grouped_matmul<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([rows, weights, choices], bias, transposed) = (node.first(), node.optional(3), node.get_or("transB", false)?);
    if rows.dtype() == DType::F32 {
        return call!(ExpertProducts(rows, weights, choices, bias), transposed = transposed).done();
    }
    let (rows, weights) = (expect_rank(rows, "input", 2), expect_rank(weights, "weights", 3));
    let weights = if transposed { weights.transpose([0, 2, 1]) } else { weights };
    let choices = expect(choices, "group_indices", &[rows.dim(0), node.body.list(&[ANY])]);
    let products = call!(Squeeze(call!(MatMul(rows.unsqueeze([1, 2]), call!(Gather(weights, choices)))), [2]));
    products
        .plus(bias.map(|bias| call!(Gather(expect(bias, "bias", &[weights.dim(0), weights.dim(2)]), choices))))
        .done()
}

struct ExpertProducts {
    /// Whether each matrix is stored as `[columns, depth]`.
    transposed: bool,
}

impl ExpertProducts {
    fn depth_and_columns<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.transposed { [second, first] } else { [first, second] }
    }
}

impl Operator for ExpertProducts {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.expect_type(2, Types::SIGNED)?;
        let ([rows, choices], [experts, height, width]) = (inputs.ranked(2)?, inputs.ranked(1)?);
        let [depth, columns] = self.depth_and_columns([height, width]);
        inputs.expect_dims(0, &[rows.clone(), depth])?;
        inputs.expect_dims(3, &[experts, columns.clone()])?;
        one([rows, choices, columns])
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, &[experts, height, width]) = (input, weights.dims) else { return Ok(None) };
        let (size @ [depth, columns], strides) =
            (self.depth_and_columns([height, width]), self.depth_and_columns([width, 1]));
        let len = gemm::packed_len(resources.isa, depth, columns);
        let mut packed = Buffer::of_floats(len.saturating_mul(experts), resources.budget)?;
        for (matrix, storage) in
            weights.values()?.chunks((height * width).max(1)).zip(packed.floats_mut().chunks_mut(len.max(1)))
        {
            gemm::pack(resources.isa, resources.parallel, &gemm::Source::matrix(matrix, size, strides), storage);
        }
        Ok(Some(packed))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        /// The rows that are gathered for one product.
        const BLOCK: usize = 192;
        let _choices = cx.budget().charge(cx.input(2).len() * size_of::<i64>())?;
        let (rows, choices, bias) = (cx.values::<f32>(0)?, cx.input(2).ints()?, cx.optional_values::<f32>(3)?);
        let (experts, [depth, columns]) = (cx.dims(1)[0], self.depth_and_columns([cx.dims(1)[1], cx.dims(1)[2]]));
        if let Some(choice) = choices.iter().find(|choice| !(0..experts as i64).contains(choice)) {
            bail!(IndexOutOfRange, "the group index {choice} is out of range for {experts} groups");
        }
        let mut places = cx.budget().vector(choices.len(), 0)?;
        places.iter_mut().zip(0..).for_each(|(place, number)| *place = number);
        places.sort_unstable_by_key(|&place| choices[place]);

        let (isa, block, mut spare) = (cx.isa(), BLOCK.min(places.len()), None);
        let (weights, len) = (cx.packed(self, 1, &mut spare)?.floats(), gemm::packed_len(isa, depth, columns));
        let (gathered, products) = cx.scratch::<f32>(block * (depth + columns))?.split_at_mut(block * depth);
        let output = cx.results::<f32>(0)?;
        for places in places.chunk_by(|&a, &b| choices[a] == choices[b]).flat_map(|places| places.chunks(block)) {
            cx.resources.check_cancellation()?;
            for (row, place) in places.iter().enumerate() {
                gathered[row * depth..][..depth].copy_from_slice(&rows[place / cx.dims(2)[1] * depth..][..depth]);
            }
            let expert = choices[places[0]] as usize;
            let right = Packed::new(isa, depth, columns, &weights[expert * len..][..len]);
            let epilogue = Epilogue { bias: bias.map(|bias| &bias[expert * columns..]), ..Epilogue::default() };
            gemm::gemm(
                cx.parallel(),
                &Lhs::new(gathered, places.len(), depth, depth),
                &right,
                &epilogue,
                products,
                columns,
            );
            for (place, product) in places.iter().zip(products.chunks(columns)) {
                output[place * columns..][..columns].copy_from_slice(product);
            }
        }
        Ok(())
    }
}
