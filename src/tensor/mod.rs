//! Tensors and other values: element types, storage, strides, sequences, maps, and memory accounting.

mod array;
mod available_memory;
mod borrowed;
mod budget;
mod buffer;
mod convert;
mod dtype;
mod element;
mod growable;
mod headroom;
mod held;
mod minifloat;
mod number;
mod packed;
mod process_limit;
mod region;
mod shape;
mod text;
mod value;
mod view;
mod walk;

use std::ffi::CStr;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use half::{bf16, f16};
use num_complex::Complex;

pub use borrowed::{TensorMut, TensorRef};
pub use budget::{Budget, Charge, Counted};
pub use buffer::Buffer;
pub use convert::{convert, convert_with};
pub use dtype::{DType, Types};
pub use element::{Bool, Data, DataMut, Element, Stored};
pub(crate) use element::{with_stored, with_type};
pub use headroom::{check_headroom, check_headroom_after, refused};
pub use held::Held;
pub use minifloat::{Overflow, PowerRounding};
pub use number::Number;
pub use packed::{pack_bits, unpack_bits};
pub use region::Region;
pub use shape::{List, Shape, Strides, broadcast_strides, checked_count, row_major, shape_from_signed, split_at_axis};
pub use text::Text;
pub use value::{Kind, Map, Sequence, Type, Value};
pub use view::RawView;
pub use walk::Walk;

use crate::error::{Result, ensure, error};
use growable::Growable;
use view::View;

/// An array of elements of one type. Clones share its memory.
///
/// A tensor that the library made is row-major and immutable. A *view* is a tensor over the caller's memory: see
/// [`Tensor::from_raw_view`].
pub struct Tensor {
    dtype: DType,
    dims: Shape,
    storage: Arc<Storage>,
}

impl Clone for Tensor {
    fn clone(&self) -> Self {
        // `from_slice` copies the dims at once, whereas `SmallVec::clone` goes item by item.
        Tensor { dtype: self.dtype, dims: Shape::from_slice(&self.dims), storage: self.storage.clone() }
    }
}

enum Storage {
    /// The buffer may be longer than the tensor, if it was allocated for an earlier one.
    Owned(Buffer),
    Texts(Counted<Text>),
    View(View),
    Growable(Growable),
}

impl Tensor {
    /// Copies `values`, which are in row-major order.
    pub fn from_slice<T: Element>(dims: &[usize], values: &[T]) -> Result<Tensor> {
        Tensor::copied(dims, values, &Budget::default())
    }

    /// Copies `bytes`, which are laid out as ONNX's `raw_data`.
    pub fn from_bytes(dtype: DType, dims: &[usize], bytes: &[u8]) -> Result<Tensor> {
        check_bytes(dtype, dims, bytes.len())?;
        TensorRef { dtype, dims, data: Data::Bytes(bytes) }.to_tensor(&Budget::default())
    }

    pub(crate) fn copied<T: Element>(dims: &[usize], values: &[T], budget: &Budget) -> Result<Tensor> {
        let count = checked_count(dims)?;
        ensure!(count == values.len(), SizeMismatch, "dims {dims:?} take {count} elements, not {}", values.len());
        let mut tensor = Tensor::zeros(T::DTYPE, dims, budget)?;
        tensor.dense_mut().stored::<T>().clone_from_slice(values);
        Ok(tensor)
    }

    /// Copies `strings`, one for each element.
    pub(crate) fn from_strings(dims: &[usize], strings: &[impl AsRef<[u8]>]) -> Result<Tensor> {
        let count = checked_count(dims)?;
        let budget = Budget::default();
        ensure!(count == strings.len(), SizeMismatch, "dims {dims:?} take {count} strings, not {}", strings.len());
        let mut tensor = Tensor::zeros(DType::String, dims, &budget)?;
        for (text, bytes) in tensor.dense_mut().stored().iter_mut().zip(strings) {
            *text = Text::copied(bytes, &budget)?;
        }
        Ok(tensor)
    }

    /// A one-dimensional copy of `values`.
    pub(crate) fn list<T: Element>(values: &[T]) -> Result<Tensor> {
        Tensor::from_slice(&[values.len()], values)
    }

    pub(crate) fn scalar<T: Element>(value: T) -> Result<Tensor> {
        Tensor::from_slice(&[], &[value])
    }

    pub(crate) fn zeros(dtype: DType, dims: &[usize], budget: &Budget) -> Result<Tensor> {
        let count = checked_count(dims)?;
        let storage = if dtype == DType::String {
            Storage::Texts(budget.vector(count, Text::default())?)
        } else {
            Storage::Owned(Buffer::new(dtype.bytes_for(count), budget)?)
        };
        Ok(Tensor { dtype, dims: dims.into(), storage: Arc::new(storage) })
    }

    /// A tensor with arbitrary contents, for a caller that overwrites every byte. `dtype` must not be string.
    pub(crate) fn blank(dtype: DType, dims: &[usize], budget: &Budget) -> Result<Tensor> {
        let buffer = Buffer::blank(dtype.bytes_for(checked_count(dims)?), budget)?;
        Ok(Tensor { dtype, dims: dims.into(), storage: Arc::new(Storage::Owned(buffer)) })
    }

    pub(crate) fn shares_memory_with(&self, other: &Tensor) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    /// Shares the elements under new dims with the same element count.
    #[inline]
    pub(crate) fn reshaped(&self, dims: &[usize]) -> Tensor {
        assert!(self.is_row_major() && dims.iter().product::<usize>() == self.len());
        Tensor { dtype: self.dtype, dims: Shape::from_slice(dims), storage: self.storage.clone() }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis; empty for a scalar.
    pub fn dims(&self) -> &[usize] {
        &self.dims
    }

    /// The number of its elements.
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    /// The name that a view gave to an axis.
    pub(crate) fn dim_name(&self, axis: usize) -> Option<&CStr> {
        self.view()?.dim_names.get(axis).map(|name| name.as_c_str())
    }

    /// Its elements, if they are of type `T` and in row-major order.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.try_dense()?.values()
    }

    /// Its elements as ONNX's `raw_data`, if they are in row-major order and not strings.
    pub fn as_bytes(&self) -> Result<&[u8]> {
        check_fixed_size(self.dtype)?;
        Ok(self.try_dense()?.stored())
    }

    /// A row-major copy with elements of another real type, converted as ONNX's `Cast` does.
    pub fn cast(&self, dtype: DType) -> Result<Tensor> {
        self.owned(&Budget::default())?.dense().to_type(dtype, &Budget::default())
    }

    /// This tensor, or a row-major copy if it is a view.
    pub(crate) fn owned(&self, budget: &Budget) -> Result<Tensor> {
        if self.view().is_none() {
            return Ok(self.clone());
        }
        let mut copy = Tensor::zeros(self.dtype, &self.dims, budget)?;
        self.read_view(copy.dense_mut())?;
        Ok(copy)
    }

    fn try_dense(&self) -> Result<TensorRef<'_>> {
        ensure!(self.is_row_major(), NotRowMajor, "the view is not row-major: its strides are {:?}", self.strides());
        Ok(self.dense())
    }

    /// Borrows the elements. The tensor must be row-major.
    #[inline]
    pub(crate) fn dense(&self) -> TensorRef<'_> {
        let len = self.dtype.bytes_for(self.len());
        let data = match &*self.storage {
            Storage::Owned(buffer) => Data::Bytes(&buffer.bytes()[..len]),
            Storage::Texts(texts) => Data::Texts(texts),
            // SAFETY: `len` is the size of this tensor, which has this storage.
            Storage::Growable(growable) => Data::Bytes(unsafe { growable.prefix(len) }),
            Storage::View(view) => {
                assert!(self.is_row_major());
                Data::Bytes(view.bytes())
            }
        };
        TensorRef { dtype: self.dtype, dims: &self.dims, data }
    }

    /// Borrows the elements for writing. The tensor must own its memory and have no clones, or be a view bound to the
    /// output that is being written.
    #[inline]
    pub(crate) fn dense_mut(&mut self) -> TensorMut<'_> {
        let len = self.dtype.bytes_for(self.len());
        let data = if self.is_view() {
            // SAFETY: a model checks that a bound view overlaps nothing else, and the view's creator promised not to
            // access it during the run.
            DataMut::Bytes(unsafe { self.view().expect("it is a view").bytes_mut() })
        } else {
            match Arc::get_mut(&mut self.storage) {
                Some(Storage::Owned(buffer)) => DataMut::Bytes(&mut buffer.bytes_mut()[..len]),
                Some(Storage::Texts(texts)) => DataMut::Texts(texts),
                _ => panic!("only a fresh tensor may be written"),
            }
        };
        TensorMut { dtype: self.dtype, dims: &self.dims, data }
    }

    /// The address range from the first byte to the last; empty for strings.
    pub(crate) fn memory(&self) -> Range<*const u8> {
        match &*self.storage {
            Storage::View(view) => view.range(),
            _ => self.dense().stored::<u8>().as_ptr_range(),
        }
    }

    /// Whether both have the same type, dims and values, whatever their layout. NaN equals nothing.
    pub fn equals(&self, other: &Tensor) -> Result<bool> {
        if self.dtype != other.dtype || self.dims != other.dims {
            return Ok(false);
        }
        let comparable = |tensor: &Tensor| match tensor.dtype {
            dtype if Types::PACKED.and(Types::FLOAT8).has(dtype) => tensor.cast(DType::F32),
            _ if tensor.is_row_major() => Ok(tensor.clone()),
            _ => tensor.owned(&Budget::default()),
        };
        let (a, b) = (comparable(self)?, comparable(other)?);
        with_type!(a.dtype, T in numbers, f16, bf16, Bool, Text, Complex<f32>, Complex<f64> => {
            Ok(a.dense().stored::<T>() == b.dense().stored::<T>())
        })
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.dims)
    }
}

fn check_fixed_size(dtype: DType) -> Result<()> {
    (dtype != DType::String).then_some(()).ok_or_else(|| error!(TypeMismatch, "strings are not stored as plain bytes"))
}

/// Checks that `size` bytes are exactly a tensor of this type and dims.
pub fn check_bytes(dtype: DType, dims: &[usize], size: usize) -> Result<()> {
    check_fixed_size(dtype)?;
    let needed = dtype.bytes_for(checked_count(dims)?);
    ensure!(size == needed, SizeMismatch, "{dtype} of dims {dims:?} takes {needed} bytes, not {size}");
    Ok(())
}
