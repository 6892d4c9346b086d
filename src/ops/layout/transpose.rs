//! Operators that permute or repeat along axes: Transpose, Expand, Tile, DepthToSpace and SpaceToDepth.

use super::{copy_strided, data_movement};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    data_movement("Transpose", 1, |reader| built(Transpose(reader.get("perm")?))).copies(),
    data_movement("Expand", 8, |_| built(Expand)).inputs(2, 2),
    data_movement("Tile", 6, |_| plain(tiled_dims, tile)).inputs(2, 2),
    Schema::decomposed("DepthToSpace", 1, depth_to_space).role(Role::Moves),
    Schema::decomposed("SpaceToDepth", 1, space_to_depth).role(Role::Moves),
];

/// The inverse of the permutation `order`.
pub fn inverse_order(order: &[i64]) -> Vec<i64> {
    let mut inverse = vec![0; order.len()];
    (0..).zip(order).for_each(|(to, &from)| inverse[from as usize] = to);
    inverse
}

/// Holds the `perm` attribute. Without it, the axes are reversed.
pub struct Transpose(Option<Vec<i64>>);

impl Transpose {
    /// The permutation for an input of this rank.
    pub fn order(&self, rank: usize) -> Result<List<usize>> {
        let Some(order) = &self.0 else { return Ok((0..rank).rev().collect()) };
        ensure!(order.len() == rank, ShapeMismatch, "the order {order:?} is not one of {rank} axes");
        axes_within(order, rank)
    }
}

impl Operator for Transpose {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        match (inputs.dims(0), &self.0) {
            (Err(_), Some(order)) => output_dims(self.order(order.len())?.iter().map(|_| Dim::Unknown)),
            (dims, _) => {
                dims.and_then(|dims| output_dims(self.order(dims.len())?.iter().map(|&axis| dims[axis].clone())))
            }
        }
    }

    fn row_axes(&self, inputs: &Facts, _output: &[Dim], axis: usize) -> Option<RowAxes> {
        Some(vec![Some(self.order(inputs.dims(0).ok()?.len()).ok()?[axis])])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, output) = (cx.input(0), cx.output(0)?);
        let (order, strides) = (self.order(input.rank())?, row_major(input.dims));
        let strides: Strides = order.iter().map(|&axis| strides[axis]).collect();
        copy_strided(cx.resources, input, 0, &Walk::new(output.dims, [&strides]), output)
    }
}

pub struct Expand;

impl Operator for Expand {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims(broadcast(inputs.dims(0)?, &inputs.list(1)?)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, output) = (cx.input(0), cx.output(0)?);
        copy_strided(
            cx.resources,
            input,
            0,
            &Walk::new(output.dims, [&broadcast_strides(input.dims, output.dims.len())]),
            output,
        )
    }
}

fn tiled_dims(inputs: &Facts) -> Inferred<Shapes> {
    let (dims, repeats) = (inputs.dims(0)?, inputs.list(1)?);
    let valid = dims.len() == repeats.len() && repeats.iter().all(|count| count.fixed().is_none_or(|count| count >= 0));
    ensure!(valid, ShapeMismatch, "dims {} cannot be repeated {} times", DisplayDims(dims), DisplayDims(&repeats));
    output_dims(dims.iter().zip(&repeats).map(|(dim, count)| dim * count))
}

fn tile(cx: &mut Context) -> Result<()> {
    let (input, output) = (cx.input(0), cx.output(0)?);
    let dims: Shape = input.dims.iter().zip(output.dims).flat_map(|(&dim, &tiled)| [tiled / dim, dim]).collect();
    let strides: Strides = row_major(input.dims).into_iter().flat_map(|stride| [0, stride]).collect();
    copy_strided(cx.resources, input, 0, &Walk::new(&dims, [&strides]), output)
}

/// Reads `blocksize` as a one-element tensor, and whether the mode is CRD, in which the channel varies more slowly than
/// the position within a block.
fn read_block<'a>(node: &Decomposition<'a>) -> Result<(Wire<'a>, bool)> {
    ensure!(node.input(0).fact().rank().is_none_or(|rank| rank == 4), ShapeMismatch, "its input must have 4 dims");
    Ok((
        node.body.list(&[node.positive("blocksize", None)? as i64]),
        node.choice("mode", &[("DCR", false), ("CRD", true)])?,
    ))
}

fn depth_to_space<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let (block, channels_first) = read_block(node)?;
    let [batch, channels, height, width] = [x.dim(0), x.dim(1) / (block * block), x.dim(2), x.dim(3)];
    let spread = if channels_first {
        x.reshape_to(&[batch, channels, block, block, height, width]).transpose([0, 1, 4, 2, 5, 3])
    } else {
        x.reshape_to(&[batch, block, block, channels, height, width]).transpose([0, 3, 4, 1, 5, 2])
    };
    spread.reshape_to(&[batch, channels, height * block, width * block]).done()
}

fn space_to_depth<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let (block, channels_first) = read_block(node)?;
    let [batch, channels, height, width] = [x.dim(0), x.dim(1), x.dim(2) / block, x.dim(3) / block];
    let blocks = x.reshape_to(&[batch, channels, height, block, width, block]);
    let order = if channels_first { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] };
    blocks.transpose(order).reshape_to(&[batch, channels * block * block, height, width]).done()
}
