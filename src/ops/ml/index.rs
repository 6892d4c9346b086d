//! Hash lookup of values in a list of keys.

use std::collections::HashMap;

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::native("Lookup", 1, Lookup::read).domain(PRIVATE).types(Types::NUMBERS.and(Types::STRING)).inputs(1, 2)];

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Text(Text),
    Bits(u64),
}

impl Key {
    /// All NaNs are one key, and so are both zeros.
    fn of_number<T: Number>(value: T) -> Key {
        Key::Bits(match T::IS_FLOAT {
            true if value.is_nan() => u64::MAX,
            true => (value.to_f64() + 0.0).to_bits(),
            false => value.to_i64() as u64,
        })
    }

    fn for_each(tensor: TensorRef, mut visit: impl FnMut(usize, Key)) -> Result<()> {
        if tensor.dtype == DType::String {
            tensor.stored::<Text>().iter().enumerate().for_each(|(i, text)| visit(i, Key::Text(text.clone())));
        } else {
            with_type!(tensor.dtype, T in numbers => {
                tensor.stored::<T>().iter().enumerate().for_each(|(i, &value)| visit(i, Key::of_number(value)));
            });
        }
        Ok(())
    }
}

/// Maps each key to its index in a list. A repeated key maps to its last occurrence.
pub struct Index {
    dtype: DType,
    indices: HashMap<Key, i64>,
}

impl Index {
    /// The index of a value that is not a key. `Gather` reads it as the last item, which is where the default goes.
    pub const ABSENT: i64 = -1;

    /// An upper bound on the memory used. A hash table's capacity is a power of two, and part of it stays empty.
    fn memory(keys: TensorRef) -> usize {
        keys.len().saturating_mul(3 * size_of::<(Key, i64)>())
    }

    pub fn new(keys: TensorRef) -> Result<Index> {
        crate::tensor::check_headroom(Index::memory(keys))?;
        let mut indices = HashMap::with_capacity(keys.len());
        Key::for_each(keys, |i, key| _ = indices.insert(key, i as i64))?;
        Ok(Index { dtype: keys.dtype, indices })
    }

    /// Checks that elements of `dtype` can be compared with the keys.
    pub fn check_type(&self, dtype: DType) -> Result<()> {
        let same_kind =
            [Types::STRING, Types::INTEGERS, Types::FLOATS].iter().any(|kind| kind.has(dtype) && kind.has(self.dtype));
        ensure!(same_kind, TypeMismatch, "its input is {dtype}, but its keys are {}", self.dtype);
        Ok(())
    }

    /// Sets `indices` to the index of each of `values` among the keys, or to [`Index::ABSENT`].
    pub fn find(&self, values: TensorRef, indices: &mut [i64]) -> Result<()> {
        Key::for_each(values, |i, key| indices[i] = self.indices.get(&key).copied().unwrap_or(Index::ABSENT))
    }
}

/// Outputs the index of each element among the keys, which come from an attribute or from input 1.
struct Lookup {
    index: Option<Index>,
    /// Whether an element that is not a key is an error.
    strict: bool,
}

impl Lookup {
    fn read(reader: &AttributeReader) -> Built {
        let index = reader.tensor("keys")?.map(|keys| Index::new(keys.dense())).transpose()?;
        built(Lookup { index, strict: reader.get_or("strict", false)? })
    }
}

impl Operator for Lookup {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        ensure!(self.index.is_some() != inputs.has(1), InvalidModel, "it needs keys, as an attribute or an input");
        self.index.iter().try_for_each(|index| index.check_type(inputs.dtype(0)))?;
        Ok(DType::I64.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let indices = cx.output_values::<i64>(0)?;
        match &self.index {
            Some(index) => index.find(cx.input(0), indices)?,
            None => {
                let _charge = cx.budget().charge(Index::memory(cx.input(1)))?;
                Index::new(cx.input(1))?.find(cx.input(0), indices)?
            }
        }
        if self.strict
            && let Some(i) = indices.iter().position(|&index| index == Index::ABSENT)
        {
            bail!(InvalidValue, "element {i} of its input is of an unknown category");
        }
        Ok(())
    }
}
