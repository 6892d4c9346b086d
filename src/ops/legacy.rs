//! Operators of opset 6 and earlier, decomposed into their current forms.

use super::prelude::*;

type Decompose = for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>;

/// Element types are passed through unchanged, since the current operator handles them.
const fn legacy(name: &'static str, types: Types, decompose: Decompose) -> Schema {
    Schema::decomposed(name, 1, decompose).role(Role::Converts).types(types).same_type_inputs(1)
}

macro_rules! binary {
    ($name:ident, $types:expr) => {
        legacy(stringify!($name), $types, |node| broadcast_from_axis(node, OpType::$name)).inputs(2, 2)
    };
}

pub const SCHEMAS: &[&[Schema]] = &[&[
    binary!(Add, Types::NUMBERS),
    binary!(Sub, Types::NUMBERS),
    binary!(Mul, Types::NUMBERS),
    binary!(Div, Types::NUMBERS),
    binary!(Pow, Types::NUMBERS),
    binary!(Greater, Types::NUMBERS),
    binary!(Less, Types::NUMBERS),
    binary!(Equal, Types::NUMBERS.and(Types::BOOL).and(Types::STRING)),
    binary!(And, Types::BOOL),
    binary!(Or, Types::BOOL),
    binary!(Xor, Types::BOOL),
    legacy("Cast", Types::ALL.without(Types::COMPLEX), cast),
    legacy("Concat", Types::ALL, |node| {
        node.body.node(OpType::Concat, &node.inputs, node.take_unread().with("axis", node.get_or("axis", 1i64)?)).done()
    })
    .inputs(1, MANY)
    .same_type_inputs(MANY),
    legacy("ConstantFill", Types::ALL, constant_fill).inputs(0, 1),
    legacy("Dropout", Types::FLOATS, dropout).outputs(2),
    legacy("Gemm", Types::NUMBERS, |node| {
        node.ignore(&["broadcast"]);
        node.body.node(OpType::Gemm, &node.inputs, node.take_unread()).done()
    })
    .inputs(2, 3),
    legacy("PRelu", Types::NUMBERS, prelu).inputs(2, 2),
    legacy("Pad", Types::ALL, |node| {
        let pads = node.required::<Vec<i64>>("paddings")?;
        node.body.node(OpType::Pad, &node.inputs, node.take_unread().with("pads", pads)).done()
    }),
    legacy("Reshape", Types::ALL, |node| node.input(0).reshape(node.required::<Vec<i64>>("shape")?).done()),
    legacy("Selu", Types::FLOATS, |node| {
        call!(Selu(node.input(0)), alpha = node.get_or("alpha", 1.6732f32)?, gamma = node.get_or("gamma", 1.0507f32)?)
            .done()
    }),
    legacy("Tile", Types::ALL, tile).inputs(3, 3),
    legacy("Upsample", Types::NUMBERS, |node| {
        let scales = node.body.list(&[1f32, 1.0, node.required("height_scale")?, node.required("width_scale")?]);
        node.body.node(OpType::Upsample, &[Some(node.input(0)), Some(scales)], node.take_unread()).done()
    }),
]];

/// Legacy broadcasting: the second operand's dims line up with the first's starting at `axis`, or else with its
/// trailing dims.
fn broadcast_from_axis<'a>(node: &Decomposition<'a>, op_type: OpType) -> Result<Vec<Wire<'a>>> {
    let ([a, mut b], broadcasts) = (node.first(), node.get_or("broadcast", false)?);
    // Caffe2, where this convention comes from, writes -1 for no axis.
    if let Some(axis) = node.get::<i64>("axis")?.filter(|&axis| axis != -1)
        && (broadcasts || b.rank()? < a.rank()?)
    {
        b = aligned(b, a.rank()?, axis)?;
    }
    node.body.node(op_type, &[Some(a), Some(b)], Attributes::default()).done()
}

/// Appends dims of 1 to `x`, so that it broadcasts against `rank` dims starting at `axis`.
fn aligned(x: Wire, rank: usize, axis: i64) -> Result<Wire> {
    let x_rank = x.rank()?;
    if x_rank <= rank && x.fact().fixed_dims().is_some_and(|dims| dims.iter().all(|&dim| dim == 1)) {
        return Ok(x);
    }
    let max_rank = rank - resolve_axis(axis, rank)?;
    ensure!(
        x_rank <= max_rank,
        ShapeMismatch,
        "an operand of {x_rank} dims does not fit one of {rank} from axis {axis} on"
    );
    Ok(x.unsqueeze((x_rank as i64..max_rank as i64).collect::<Vec<_>>()))
}

/// In the old Cast, `to` is the name of the type.
fn cast<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    const NAMES: &[(&str, DType)] = &[
        ("FLOAT", DType::F32),
        ("DOUBLE", DType::F64),
        ("FLOAT16", DType::F16),
        ("INT8", DType::I8),
        ("INT16", DType::I16),
        ("INT32", DType::I32),
        ("INT64", DType::I64),
        ("UINT8", DType::U8),
        ("UINT16", DType::U16),
        ("UINT32", DType::U32),
        ("UINT64", DType::U64),
        ("BOOL", DType::Bool),
    ];
    let is_named = node.get::<String>("to").is_ok_and(|name| name.is_some_and(|name| !name.is_empty()));
    node.input(0).cast(if is_named { node.choice("to", NAMES)? } else { node.required("to")? }).done()
}

/// The experimental predecessor of ConstantOfShape. PyTorch used it for the initial state of recurrent layers.
fn constant_fill<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (shape, is_shape) = (node.list::<i64>("shape")?, node.get_or("input_as_shape", false)?);
    let dims = match node.optional(0) {
        None => node.body.list(&shape),
        Some(_) if !shape.is_empty() => bail!(InvalidModel, "it has both an input and the attribute \"shape\""),
        Some(list) if is_shape => list.cast(DType::I64),
        Some(x) => x.shape(),
    };
    let dims = node.body.concat(&[dims, node.body.list(&node.list::<i64>("extra_shape")?)], 0);
    let value = node.body.scalar(node.get_or("value", 0f32)?).cast(node.get_or("dtype", DType::F32)?);
    call!(Expand(value, dims)).done()
}

/// A node without `is_test` is in inference mode, as in ONNX's version converter.
fn dropout<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, count) = (node.input(0), node.outputs);
    let ratio = node.body.scalar(node.get_or("ratio", 0.5f32)?);
    let training = node.body.scalar(Bool::from(!node.get_or("is_test", true)?));
    Ok(call!(count of Dropout(x, ratio, training)).into_iter().map(|output| output.cast(x.dtype())).collect())
}

/// In the old PRelu, a 1-D slope has one value per channel.
fn prelu<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, slope] = node.first();
    let by_channel = slope.rank()? == 1 && !slope.known_dim(0).differs(x.known_dim(1));
    call!(PRelu(x, if by_channel { slope.along_channels_of(x) } else { slope })).done()
}

/// The old Tile repeats along a single axis.
fn tile<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let [count, axis] = [1, 2].map(|input| node.input(input).cast(DType::I64).reshape([1]));
    let once = node.body.list(&vec![1i64; x.rank()?]);
    call!(Tile(x, call!(ScatterElements(once, axis, count)))).done()
}
