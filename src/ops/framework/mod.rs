//! The framework for writing operators: schemas, attributes, shape inference and decompositions.
//!
//! To add an operator, add a [`Schema`] to the `SCHEMAS` list of its family. There are three ways to implement it:
//!
//! - As a decomposition into other operators, with [`Schema::decomposed`] and [`call!`]. Shape inference, constant
//!   folding and fusion then need no further code. See `LpNormalization` in `ops/normalize`.
//! - As a type that implements [`Operator`], with [`Schema::native`]. Its constructor parses the attributes from an
//!   [`AttributeReader`], [`Operator::infer`] checks the input [`Facts`] and returns the output dims, and
//!   [`Operator::run`] computes the outputs through a [`Context`]. See `Gather` in `ops/layout`.
//! - If it has no attributes, as a shape inference function and a kernel passed to [`plain`]. See `Tile` in
//!   `ops/layout`.

mod attributes;
mod axes;
mod body;
mod context;
mod dim;
mod evaluate;
mod fact;
mod folded;
mod op_type;
mod operator;
mod polynomial;
mod schema;
mod sorting;
mod stateless;

pub use attributes::{AttributeReader, BitExact, FromAttribute};
pub use axes::{axes_within, broadcast, broadcast_row_axis, index_within, resolve_axis, source_axes};
pub(crate) use body::call;
pub use body::{Body, Buildable, Builder, Decomposition, Operand, Wire};
pub use context::{Context, Inputs, PackedWeights, Resources, Scratch, Source, Workspace};
pub use dim::{Dim, Dims, DisplayDims, dims_of, product};
pub use evaluate::{evaluate, infer_output_dims};
pub use fact::{Contents, Fact, Facts, InferError, Inferred, Read, Shapes, output_dims};
pub use folded::FoldedNode;
pub use op_type::{OpType, PrivateOp};
pub use operator::{AnyLayout, Built, Instance, Operator, Relayout, RowAxes, TakesEpilogue, built, order_without};
pub use schema::{Control, Implementation, MANY, Role, Schema};
pub use sorting::Sorter;
pub use stateless::{Kernel, broadcast_dims, plain, plain_giving, same_dims};
