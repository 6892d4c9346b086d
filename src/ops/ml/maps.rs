//! Conversions between maps and tensors: CastMap, DictVectorizer and ZipMap.

use super::{ml_op, typed_list};
use crate::ops::domains::ML;
use crate::ops::prelude::*;
use crate::tensor::{Kind, Map, Sequence};

pub const SCHEMAS: &[Schema] = &[
    ml_op("CastMap", 1, cast_map).role(Role::Contains),
    ml_op("DictVectorizer", 1, vectorize).role(Role::Contains),
    Schema::native("ZipMap", 1, |reader| {
        built(ZipMap(typed_list(reader, &["classlabels_strings", "classlabels_int64s"])?))
    })
    .domain(ML)
    .role(Role::Contains)
    .types(Types::F32),
    Schema::native("MapEntries", 1, |_| built(MapEntries)).domain(PRIVATE).role(Role::Contains).outputs(2),
];

/// Builds one row with the map's value for each of the `wanted` keys. A missing key gives 0, or `default` for strings.
fn dense_row<'a>(keys: Wire<'a>, values: Wire<'a>, wanted: Wire<'a>, default: &str) -> Result<Vec<Wire<'a>>> {
    let (body, dtype) = (keys.body, values.dtype());
    let default =
        if dtype == DType::String { body.list(&[Text::from(default)]) } else { body.list(&[0i64]).cast(dtype) };
    call!(Gather(body.concat(&[values, default], 0), call!(Lookup(wanted, keys)))).unsqueeze([0]).done()
}

fn vectorize<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let entries = call!(2 of MapEntries(node.input(0)));
    let vocabulary = typed_list(node, &["string_vocabulary", "int64_vocabulary"])?;
    dense_row(entries[0], entries[1], node.body.tensor(Ok(vocabulary)), "")
}

fn cast_map<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let entries = call!(2 of MapEntries(node.input(0)));
    let (keys, values, len) = (entries[0], entries[1], node.get_or::<usize>("max_map", 1)?);
    ensure!(keys.dtype() == DType::I64, TypeMismatch, "its map's keys are {}, not int64", keys.dtype());
    let to =
        node.choice("cast_to", &[("TO_FLOAT", DType::F32), ("TO_INT64", DType::I64), ("TO_STRING", DType::String)])?;
    let values = if to == DType::String && values.dtype() != to { call!(AsString(values)) } else { values.cast(to) };
    if node.choice("map_form", &[("DENSE", true), ("SPARSE", false)])? {
        return values.unsqueeze([0]).done();
    }
    // The standard specifies no padding for strings. This value is ONNX Runtime's.
    dense_row(keys, values, call!(Range(node.body.scalar(0i64), len as i64, 1)), "0.f")
}

/// Outputs a map's keys and values as tensors, sorted by key if the keys are int64.
struct MapEntries;

impl Operator for MapEntries {
    fn output_type(&self, output: usize, inputs: &Facts) -> Result<Type> {
        let Kind::Map(keys) = inputs.ty(0).kind else { bail!(TypeMismatch, "expected a map, found {}", inputs.ty(0)) };
        Ok([keys, inputs.dtype(0)][output].into())
    }

    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        output_dims([Dim::Unknown])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let map = cx.value(0).as_map()?;
        let mut order = cx.budget().vector(map.keys().len(), 0)?;
        order.iter_mut().zip(0..).for_each(|(index, i)| *index = i);
        if let Ok(keys) = map.keys().as_slice::<i64>() {
            order.sort_unstable_by_key(|&i| (keys[i], i));
        }
        for (output, list) in [map.keys().dense(), map.values().dense()].into_iter().take(cx.output_count()).enumerate()
        {
            with_stored!(list.dtype, T => {
                let sorted = cx.allocate_output(output, list.dtype, list.dims)?.stored::<T>();
                sorted.iter_mut().zip(&*order).for_each(|(to, &i)| to.clone_from(&list.stored::<T>()[i]));
            });
        }
        Ok(())
    }
}

/// Turns each row into a map. Holds the keys.
struct ZipMap(Tensor);

impl ZipMap {
    fn item(&self) -> Type {
        Type { kind: Kind::Map(self.0.dtype()), dtype: DType::F32 }
    }

    fn check_rows(&self, dims: &[Dim]) -> Result<()> {
        let fits = matches!(dims, [columns] | [_, columns] if !columns.differs(self.0.len()));
        ensure!(fits, ShapeMismatch, "its input has the dims {}, for {} labels", DisplayDims(dims), self.0.len());
        Ok(())
    }
}

impl Operator for ZipMap {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        ensure!(!self.0.is_empty(), InvalidModel, "it has no class labels");
        ensure!(inputs.ty(0).kind == Kind::Tensor, TypeMismatch, "expected a tensor, found {}", inputs.ty(0));
        self.item().sequence()
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.check_rows(inputs.dims(0)?)?;
        Err(InferError::Unknown)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let scores = cx.value(0).as_tensor()?.dense();
        self.check_rows(&dims_of(scores.dims))?;
        let rows = scores.values::<f32>()?.chunks(self.0.len());
        let map = |row: &[f32]| {
            cx.resources.check_cancellation()?;
            Ok(Map::new(&self.0, &Tensor::copied(&[row.len()], row, cx.budget())?)?.into())
        };
        cx.set(0, Sequence::collected(self.item(), rows.map(map), cx.budget())?);
        Ok(())
    }
}
