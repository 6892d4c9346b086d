//! Building and running a model within limits, and what must hold of any run.

use std::time::Duration;

use cameo::{
    DType, Kind, Map, Model, ModelBuilder, ModelData, Port, ProfileTable, Result, RunOptions, Sequence, Tensor, Text,
    Type, Value,
};

use super::{Chance, memory};

const MEMORY_LIMIT: usize = 4 << 20;
/// For what the limit leaves out: the graph, and what an operator holds for a moment.
const MEMORY_SLACK: usize = 60 << 20;
const TIMEOUT: Duration = Duration::from_millis(100);
/// Larger inputs would cost time, and reach nothing new.
pub const MAX_ELEMENTS: usize = 1 << 14;

fn within_limit<T>(work: impl FnOnce() -> T) -> T {
    let (result, peak) = memory::measured(work);
    assert!(peak <= MEMORY_LIMIT + MEMORY_SLACK, "it took {peak} bytes under a limit of {MEMORY_LIMIT}");
    result
}

pub fn build(table: &ProfileTable, data: &ModelData, options: &[(&str, &str)]) -> Result<Model> {
    let mut builder = ModelBuilder::new(table);
    for (key, value) in options.iter().chain([&("memory_limit", &*MEMORY_LIMIT.to_string())]) {
        builder.set_option(key, value).unwrap();
    }
    within_limit(|| builder.build(data))
}

/// `feeds` are in the order of the model's inputs. The outputs must be as the profile table said.
pub fn run(model: &mut Model, feeds: &[Value]) -> Result<Vec<Value>> {
    for (port, feed) in model.inputs().to_vec().iter().zip(feeds) {
        model.set_input(&port.name, feed.clone())?;
    }
    let mut options = RunOptions::default();
    options.set_timeout(Some(TIMEOUT));
    within_limit(|| model.run_with(&options))?;
    let output = |port: &Port| {
        let value = model.output_value(&port.name)?;
        assert!(value.ty().is_none_or(|ty| Some(ty) == port.ty), "{:?} is {port}, but gave {value:?}", port.name);
        if let (Value::Tensor(tensor), Some(dims)) = (&value, &port.dims) {
            let fits = dims.len() == tensor.dims().len()
                && dims.iter().zip(tensor.dims()).all(|(dim, &found)| dim.is_none_or(|dim| dim == found));
            assert!(fits, "{:?} is {port}, but gave {tensor:?}", port.name);
        }
        Ok(value)
    };
    model.outputs().iter().map(output).collect()
}

/// The number of elements, if a tensor of these dims is worth making.
pub fn small_count(dims: &[usize]) -> Option<usize> {
    let count = dims.iter().fold(1usize, |count, &dim| count.saturating_mul(dim));
    (count <= MAX_ELEMENTS).then_some(count)
}

/// A tensor of other dims, with these elements over and over.
pub fn refilled(tensor: &Tensor, dims: &[usize]) -> Option<Tensor> {
    fn cycled<T: Clone + Default>(items: &[T], count: usize) -> Vec<T> {
        items.iter().cloned().cycle().chain(std::iter::repeat(T::default())).take(count).collect()
    }
    let (dtype, count) = (tensor.dtype(), small_count(dims)?);
    match tensor.as_slice::<Text>() {
        Ok(texts) => Tensor::from_slice(dims, &cycled(texts, count)).ok(),
        Err(_) => Tensor::from_bytes(dtype, dims, &cycled(tensor.as_bytes().ok()?, dtype.bytes_for(count))).ok(),
    }
}

/// Small numbers, or the texts that spell them.
pub fn counting(dtype: DType, dims: &[usize]) -> Option<Tensor> {
    let numbers = Tensor::from_slice(&[3], &[1u8, 0, 2]).ok()?;
    let texts = || Tensor::from_slice(&[3], &["1", "0", "2"].map(Text::from));
    let pattern = if dtype == DType::String { texts() } else { numbers.cast(dtype) };
    refilled(&pattern.or_else(|_| Tensor::from_bytes(dtype, &[0], &[])).ok()?, dims)
}

/// A value that fits an input.
pub fn made_up(port: &Port, chance: &mut Chance) -> Option<Value> {
    fn value(ty: Type, dims: &[usize], chance: &mut Chance) -> Option<Value> {
        let count = chance.pick(&[3, 3, 1, 0]);
        Some(match ty.kind {
            Kind::Tensor => counting(ty.dtype, dims)?.into(),
            Kind::Map(key) => Map::new(&counting(key, &[count])?, &counting(ty.dtype, &[count])?).ok()?.into(),
            _ => {
                let item = Type {
                    kind: if let Kind::MapSequence(key) = ty.kind { Kind::Map(key) } else { Kind::Tensor },
                    ..ty
                };
                let items = (0..count).map(|_| value(item, dims, chance)).collect::<Option<Vec<_>>>()?;
                Sequence::new(item, items).ok()?.into()
            }
        })
    }
    if port.optional && chance.percent(30) {
        return Some(Value::None);
    }
    let free = chance.pick(&[2, 2, 3, 1, 0]);
    let dims = port.dims.as_ref().map_or(vec![free], |dims| dims.iter().map(|dim| dim.unwrap_or(free)).collect());
    value(port.ty?, &dims, chance)
}

/// Whether the two are alike in kind, and each pair of tensors in them passes `test`.
pub fn alike(a: &Value, b: &Value, test: fn(&Tensor, &Tensor) -> bool) -> bool {
    match (a, b) {
        (Value::Tensor(a), Value::Tensor(b)) => a.dtype() == b.dtype() && a.dims() == b.dims() && test(a, b),
        (Value::Sequence(a), Value::Sequence(b)) => {
            a.items().len() == b.items().len() && a.items().iter().zip(b.items()).all(|(a, b)| alike(a, b, test))
        }
        (Value::Map(a), Value::Map(b)) => test(a.keys(), b.keys()) && test(a.values(), b.values()),
        (a, b) => a.ty().is_none() && b.ty().is_none(),
    }
}

pub fn same_bits(a: &Value, b: &Value) -> bool {
    alike(a, b, |a, b| a.as_bytes().ok() == b.as_bytes().ok() && a.as_slice::<Text>().ok() == b.as_slice().ok())
}
