//! Borrowed row-major tensors, which are what operators read and write.

use super::element::{Data, DataMut};
use super::{Budget, DType, Element, List, Number, Stored, Tensor, Types, check_headroom, with_type};
use crate::error::{Result, ensure};

#[derive(Clone, Copy)]
pub struct TensorRef<'a> {
    pub dtype: DType,
    pub dims: &'a [usize],
    pub data: Data<'a>,
}

pub struct TensorMut<'a> {
    pub dtype: DType,
    pub dims: &'a [usize],
    pub data: DataMut<'a>,
}

fn check_type<T: Element>(dtype: DType) -> Result<()> {
    ensure!(dtype == T::DTYPE, TypeMismatch, "expected elements of type {}, found {dtype}", T::DTYPE);
    Ok(())
}

impl<'a> TensorRef<'a> {
    pub fn of<T: Element + bytemuck::Pod>(dims: &'a [usize], values: &'a [T]) -> Self {
        TensorRef { dtype: T::DTYPE, dims, data: Data::Bytes(bytemuck::cast_slice(values)) }
    }

    pub fn len(self) -> usize {
        self.dims.iter().product()
    }

    pub fn rank(self) -> usize {
        self.dims.len()
    }

    pub fn values<T: Element>(self) -> Result<&'a [T]> {
        check_type::<T>(self.dtype).map(|()| self.stored())
    }

    /// Reinterprets the elements as `T`, without checking the element type.
    pub fn stored<T: Stored>(self) -> &'a [T] {
        T::from_data(self.data)
    }

    /// The elements of an integer tensor.
    pub fn ints(self) -> Result<List<i64>> {
        ensure!(Types::INTEGERS.has(self.dtype), TypeMismatch, "expected integers, found {}", self.dtype);
        self.check_headroom_for_list()?;
        with_type!(self.dtype, T in integers => Ok(self.stored::<T>().iter().map(|value| value.to_i64()).collect()))
    }

    pub(super) fn check_headroom_for_list(self) -> Result<()> {
        // A list's capacity is rounded up to a power of two.
        let spills = self.len() > List::<i64>::new().inline_size();
        if spills { check_headroom(2 * self.len() * size_of::<i64>()) } else { Ok(()) }
    }

    /// The one element of an integer tensor.
    pub fn int(self) -> Result<i64> {
        Ok(self.single()?.ints()?[0])
    }

    /// Checks that the tensor has exactly one element.
    pub fn single(self) -> Result<Self> {
        ensure!(self.len() == 1, ShapeMismatch, "expected a single value, found dims {:?}", self.dims);
        Ok(self)
    }

    pub fn to_tensor(self, budget: &Budget) -> Result<Tensor> {
        let mut copy = Tensor::zeros(self.dtype, self.dims, budget)?;
        copy.dense_mut().copy_from(self);
        Ok(copy)
    }
}

impl<'a> TensorMut<'a> {
    pub fn of<T: Element + bytemuck::Pod>(dims: &'a [usize], values: &'a mut [T]) -> Self {
        TensorMut { dtype: T::DTYPE, dims, data: DataMut::Bytes(bytemuck::cast_slice_mut(values)) }
    }

    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    pub fn values<T: Element>(self) -> Result<&'a mut [T]> {
        check_type::<T>(self.dtype).map(|()| self.stored())
    }

    /// Reinterprets the elements as `T`, without checking the element type.
    pub fn stored<T: Stored>(self) -> &'a mut [T] {
        T::from_data_mut(self.data)
    }

    /// Copies from a tensor of the same type and element count.
    pub fn copy_from(self, source: TensorRef) {
        match self.data {
            DataMut::Bytes(bytes) => bytes.copy_from_slice(source.stored()),
            DataMut::Texts(texts) => texts.clone_from_slice(source.stored()),
        }
    }
}
