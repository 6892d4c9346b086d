//! Zero-copy conversion between tensors and `ndarray`'s arrays.

use ndarray::{ArrayBase, ArrayView, ArrayViewD, Data, Dimension, IxDyn, ShapeBuilder};

use super::{Element, List, RawView, Tensor, TensorRef};
use crate::error::{Result, ensure, error};

impl Tensor {
    /// Its elements as an array view, if they are of type `T`. A tensor with strides keeps them.
    ///
    /// ```
    /// let tensor = cameo::Tensor::from_array(ndarray::array![[1.0f32, 2.0], [3.0, 4.0]])?;
    /// assert_eq!(tensor.as_array::<f32>()?[[1, 0]], 3.0);
    /// # Ok::<(), cameo::Error>(())
    /// ```
    pub fn as_array<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        let array = match self.view().filter(|_| !self.is_row_major()) {
            None => ArrayViewD::from_shape(self.dims(), self.as_slice()?),
            Some(view) => {
                let elements =
                    TensorRef { dtype: self.dtype, dims: &[], data: super::Data::Bytes(view.bytes()) }.values()?;
                let strides: List<_> = self.byte_strides().iter().map(|stride| stride / size_of::<T>()).collect();
                ArrayViewD::from_shape(IxDyn(self.dims()).strides(IxDyn(&strides)), elements)
            }
        };
        array.map_err(|cause| error!(LimitExceeded, "{self:?} cannot be an array: {cause}"))
    }

    /// A tensor over an array's memory, which it keeps alive: an `Array`, an `ArcArray`, or a view of static data.
    ///
    /// Strides must not be negative. Strings are not supported; see [`Tensor::from_slice`].
    pub fn from_array<T, S, D>(array: ArrayBase<S, D>) -> Result<Tensor>
    where
        T: Element,
        S: Data<Elem = T> + Send + 'static,
        D: Dimension + 'static,
    {
        let data = array.as_ptr();
        let dims = array.shape().to_vec();
        let strides = byte_strides(&array.view())?;
        // SAFETY: moving an array leaves its elements where they are, and they are not written while it is held here.
        unsafe { read_only_view(data, dims, &strides, Some(Box::new(move || drop(array)))) }
    }

    /// As [`Tensor::from_array`], for borrowed elements.
    ///
    /// # Safety
    /// The tensor and its clones must be dropped before the borrow ends. A model holds a clone until that input is set
    /// again, and an output may be one.
    pub unsafe fn from_array_view<T: Element, D: Dimension>(array: ArrayView<T, D>) -> Result<Tensor> {
        // SAFETY: the caller's promise.
        unsafe { read_only_view(array.as_ptr(), array.shape().to_vec(), &byte_strides(&array)?, None) }
    }
}

fn byte_strides<T, D: Dimension>(array: &ArrayView<T, D>) -> Result<List<usize>> {
    // An axis of size 1, or any axis of an empty array, may have any stride.
    let effective_stride = |(&stride, &dim): (&isize, &usize)| if dim > 1 && !array.is_empty() { stride } else { 0 };
    let strides: List<_> = array.strides().iter().zip(array.shape()).map(effective_stride).collect();
    ensure!(
        strides.iter().all(|&stride| stride >= 0),
        InvalidArgument,
        "the array's strides {strides:?} include a negative one; copy it with as_standard_layout()"
    );
    Ok(strides.iter().map(|&stride| stride as usize * size_of::<T>()).collect())
}

/// # Safety
/// As for [`Tensor::from_raw_view`], for all the memory that the strides reach.
unsafe fn read_only_view<T: Element>(
    data: *const T,
    dims: Vec<usize>,
    strides: &[usize],
    release: Option<Box<dyn FnOnce() + Send>>,
) -> Result<Tensor> {
    let view = RawView::new(T::DTYPE, &dims, data.cast_mut().cast(), isize::MAX as usize);
    // SAFETY: the caller's promise; the view is read-only.
    unsafe { Tensor::from_raw_view(RawView { strides: Some(strides), release, ..view }) }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array, ArrayD, arr0, s};

    use super::*;
    use crate::error::Reason;
    use crate::tensor::DType;

    fn counting() -> ArrayD<i32> {
        Array::from_iter(0..24).into_shape_with_order(vec![2, 3, 4]).unwrap()
    }

    #[test]
    fn an_array_round_trips_without_a_copy_in_any_layout() {
        let sliced = counting().slice_move(s![.., 1.., ..;2]).into_dyn();
        let empty = counting().slice_move(s![.., ..0, ..;-1]).into_dyn();
        for array in [counting(), counting().reversed_axes(), sliced, empty, arr0(7).into_dyn()] {
            let (address, expected) = (array.as_ptr(), array.clone());
            let tensor = Tensor::from_array(array).unwrap();
            assert_eq!(tensor.as_array::<i32>().unwrap(), expected);
            assert!(expected.is_empty() || tensor.as_array::<i32>().unwrap().as_ptr() == address);
            assert!(tensor.cast(DType::I32).unwrap().as_slice::<i32>().unwrap().iter().eq(&expected));
        }
    }

    #[test]
    fn a_borrowed_view_may_broadcast() {
        let row = ndarray::array![1.0f32, 2.0];
        // SAFETY: the tensor is dropped before `row`.
        let tensor = unsafe { Tensor::from_array_view(row.broadcast((3, 2)).unwrap()) }.unwrap();
        assert_eq!(tensor.as_array::<f32>().unwrap().sum(), 9.0);
    }

    #[test]
    fn a_shared_array_is_released_with_the_last_clone() {
        let array = counting().into_shared();
        let clone = Tensor::from_array(array.clone()).unwrap().clone();
        assert!(!array.is_unique());
        drop(clone);
        assert!(array.is_unique());
    }

    #[test]
    fn negative_strides_and_other_types_are_refused() {
        let reversed = Tensor::from_array(counting().slice_move(s![.., .., ..;-1]));
        assert!(reversed.unwrap_err().message().contains("as_standard_layout"));
        for array in [counting(), counting().reversed_axes()] {
            assert_eq!(
                Tensor::from_array(array).unwrap().as_array::<f32>().unwrap_err().reason(),
                Reason::TypeMismatch
            );
        }
    }
}
