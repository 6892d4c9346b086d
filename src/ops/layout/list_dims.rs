//! `GatherDims`: a list with an item for each of `axes`. It is the size of the next input along that
//! axis, or for -1 the next of `constants`.

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::native("GatherDims", 1, GatherDims::read).role(Role::Converts).inputs(1, MANY).alike(1).within(PRIVATE)];

enum Item {
    Constant(i64),
    Size { input: usize, axis: usize },
}

struct GatherDims(Vec<Item>);

impl GatherDims {
    fn read(reader: &AttributeReader) -> Built {
        let (mut constants, mut inputs) = (reader.list::<i64>("constants")?.into_iter(), 0..);
        let items = reader.list::<i64>("axes")?.into_iter().map(|axis| match usize::try_from(axis) {
            Ok(axis) => inputs.next().map(|input| Item::Size { input, axis }),
            Err(_) => constants.next().map(Item::Constant),
        });
        built(GatherDims(items.collect::<Option<_>>().ok_or_else(|| error!(InvalidModel, "it has too few constants"))?))
    }
}

impl Operator for GatherDims {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        one([self.0.len().into()])
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        let dim = |item: &Item| match *item {
            Item::Constant(value) => Ok(value.into()),
            Item::Size { input, axis } => Ok(inputs.dims(input)?[axis].clone()),
        };
        self.0.iter().map(dim).collect()
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        for (result, item) in cx.results::<i64>(0)?.iter_mut().zip(&self.0) {
            *result = match *item {
                Item::Constant(value) => value,
                Item::Size { input, axis } => cx.value(input).as_tensor()?.dims()[axis] as i64,
            };
        }
        Ok(())
    }
}
