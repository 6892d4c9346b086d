//! Views, which are tensors over the caller's memory, and queries about a tensor's layout.

use std::ffi::CString;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::{
    DType, List, Storage, Strides, Tensor, TensorMut, TensorRef, Walk, check_fixed_size, checked_count, row_major,
    with_stored,
};
use crate::error::{Result, ensure};

/// A description of the caller's memory, for [`Tensor::from_raw_view`].
pub struct RawView<'a> {
    /// Any type but strings.
    pub dtype: DType,
    /// The size along each axis.
    pub dims: &'a [usize],
    /// The stride of each axis in bytes, each a multiple of the element size; `None` for row-major order.
    pub strides: Option<&'a [usize]>,
    /// A name for each axis, or none.
    pub(crate) dim_names: Vec<CString>,
    /// The first element.
    pub data: *mut u8,
    /// The size of the memory at `data` in bytes. Without strides it must match the elements exactly; with strides it
    /// must cover all that they reach.
    pub size: usize,
    /// Whether the view may be bound to an output.
    pub writable: bool,
    /// Called once, when the last clone of the tensor is dropped; never called if creating the tensor fails.
    pub release: Option<Box<dyn FnOnce() + Send>>,
    /// See [`Tensor::is_taken`].
    pub(crate) taken: bool,
}

impl<'a> RawView<'a> {
    /// A read-only, row-major view with no release callback. Set the fields to change that.
    pub fn new(dtype: DType, dims: &'a [usize], data: *mut u8, size: usize) -> Self {
        RawView {
            dtype,
            dims,
            strides: None,
            dim_names: Vec::new(),
            data,
            size,
            writable: false,
            release: None,
            taken: false,
        }
    }
}

pub(super) struct View {
    data: *mut u8,
    /// The bytes from the first element to the end of the last.
    extent: usize,
    /// Strides in bytes.
    strides: List<usize>,
    row_major: bool,
    writable: bool,
    taken: bool,
    pub(super) dim_names: Vec<CString>,
    release: Mutex<Option<Box<dyn FnOnce() + Send>>>,
}

// SAFETY: whoever makes a view promises that any thread may use its memory.
unsafe impl Send for View {}
// SAFETY: the same promise covers use from several threads.
unsafe impl Sync for View {}

impl View {
    pub(super) fn range(&self) -> Range<*const u8> {
        self.data.cast_const()..self.data.wrapping_add(self.extent).cast_const()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the maker of the view promised that it is readable, and not written meanwhile.
        if self.extent == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.extent) } }
    }

    /// # Safety
    /// The view must be bound to an output of the run in progress, which uses it nowhere else.
    #[allow(clippy::mut_from_ref)]
    pub(super) unsafe fn bytes_mut(&self) -> &mut [u8] {
        assert!(self.writable);
        // SAFETY: the caller's promise, and that of the view's maker.
        if self.extent == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.data, self.extent) } }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if let Some(release) = self.release.get_mut().ok().and_then(Option::take) {
            release();
        }
    }
}

fn row_major_byte_strides(dtype: DType, dims: &[usize]) -> List<usize> {
    row_major(dims).iter().map(|&stride| stride as usize * (dtype.bits() / 8)).collect()
}

fn is_dense(dtype: DType, dims: &[usize], strides: &[usize], fastest_first: impl Iterator<Item = usize>) -> bool {
    let step = |expected: usize, axis: usize| (strides[axis] == expected).then(|| expected * dims[axis]);
    dims.contains(&0) || fastest_first.filter(|&axis| dims[axis] != 1).try_fold(dtype.bits() / 8, step).is_some()
}

/// Validates a layout, and returns the bytes from its first element to the end of its last.
fn checked_extent(dtype: DType, dims: &[usize], strides: Option<&[usize]>) -> Result<usize> {
    let count = checked_count(dims)?;
    let Some(strides) = strides else { return Ok(dtype.bytes_for(count)) };
    ensure!(!dtype.is_packed(), InvalidArgument, "{dtype} is packed, so it cannot have strides");
    ensure!(strides.len() == dims.len(), InvalidArgument, "the strides {strides:?} do not match the dims {dims:?}");
    let element = dtype.bits() / 8;
    let whole = strides.iter().all(|stride| stride.is_multiple_of(element));
    ensure!(whole, Misaligned, "the strides {strides:?} are not multiples of {element}, the bytes of a {dtype}");
    let reach =
        |extent: usize, (dim, stride): (&usize, &usize)| extent.saturating_add((dim - 1).saturating_mul(*stride));
    Ok(if count == 0 { 0 } else { dims.iter().zip(strides).fold(element, reach) })
}

impl Tensor {
    /// A tensor over the caller's memory, which is not copied.
    ///
    /// # Safety
    /// The memory must stay valid, from any thread, until `release` is called. Nothing else may
    /// write to it while a run uses the tensor or a slice of it is borrowed. While a run has it
    /// bound to an output, nothing else may read it either, and no slice of it or of a clone may be borrowed.
    pub unsafe fn from_raw_view(raw: RawView) -> Result<Tensor> {
        let RawView { dtype, dims, strides, dim_names, data, size, writable, release, taken } = raw;
        check_fixed_size(dtype)?;
        let extent = checked_extent(dtype, dims, strides)?;
        let layout = || strides.map_or(String::new(), |strides| format!(" and strides {strides:?}"));
        let fits = if strides.is_some() { extent <= size.min(isize::MAX as usize) } else { extent == size };
        ensure!(fits, SizeMismatch, "{dtype} of dims {dims:?}{} takes {extent} bytes, not {size}", layout());
        ensure!(extent == 0 || !data.is_null(), NullArgument, "the argument `data` is NULL");
        let aligned = extent == 0 || data.addr().is_multiple_of(dtype.alignment());
        ensure!(aligned, Misaligned, "{dtype} needs an address aligned to {} bytes, not {data:p}", dtype.alignment());
        let named = dim_names.is_empty() || dim_names.len() == dims.len();
        ensure!(named, InvalidArgument, "{} names were given for {} dims", dim_names.len(), dims.len());

        let strides = strides.map_or_else(|| row_major_byte_strides(dtype, dims), List::from);
        let row_major = dtype.is_packed() || is_dense(dtype, dims, &strides, (0..dims.len()).rev());
        let view = View { data, extent, strides, row_major, writable, taken, dim_names, release: Mutex::new(release) };
        Ok(Tensor { dtype, dims: dims.into(), storage: Arc::new(Storage::View(view)) })
    }

    pub(super) fn view(&self) -> Option<&View> {
        if let Storage::View(view) = &*self.storage { Some(view) } else { None }
    }

    /// Whether its memory is the caller's.
    pub(crate) fn is_view(&self) -> bool {
        self.view().is_some()
    }

    /// Whether this is a view from `Model::take_output`. Safe code creates such views, so nobody has promised not to
    /// access one while a run writes to it.
    pub(crate) fn is_taken(&self) -> bool {
        self.view().is_some_and(|view| view.taken)
    }

    pub(crate) fn has_clones(&self) -> bool {
        let has_clones = Arc::strong_count(&self.storage) > 1;
        // Reads that other threads made before dropping their clones must happen before our writes.
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        has_clones
    }

    /// Whether it is a view that may be bound to an output.
    pub fn is_writable(&self) -> bool {
        self.view().is_some_and(|view| view.writable)
    }

    /// The stride of each axis in bytes; zeros for strings and packed types.
    pub fn strides(&self) -> Vec<usize> {
        self.byte_strides().to_vec()
    }

    pub(crate) fn byte_strides(&self) -> List<usize> {
        self.view().map_or_else(|| row_major_byte_strides(self.dtype, &self.dims), |view| view.strides.clone())
    }

    /// Whether its elements are contiguous, with the last index varying fastest.
    pub fn is_row_major(&self) -> bool {
        self.view().is_none_or(|view| view.row_major)
    }

    /// Whether its elements are contiguous, with the first index varying fastest.
    pub fn is_column_major(&self) -> bool {
        let orders_agree = self.is_empty() || self.dims.iter().filter(|&&dim| dim > 1).count() < 2;
        if orders_agree || !self.is_view() || self.dtype.is_packed() {
            return orders_agree && self.is_row_major();
        }
        is_dense(self.dtype, &self.dims, &self.byte_strides(), 0..self.dims.len())
    }

    /// Whether it is row-major or column-major.
    pub fn is_contiguous(&self) -> bool {
        self.is_row_major() || self.is_column_major()
    }

    /// Whether two of its elements may share memory.
    pub(crate) fn overlaps_itself(&self) -> bool {
        let mut axes: List<_> =
            self.byte_strides().into_iter().zip(self.dims.clone()).filter(|&(_, dim)| dim > 1).collect();
        axes.sort_unstable();
        let step =
            |extent: usize, &(stride, dim): &(usize, usize)| (stride >= extent).then(|| extent + stride * (dim - 1));
        !self.is_empty() && !self.is_row_major() && axes.iter().try_fold(self.dtype.bits() / 8, step).is_none()
    }

    /// Whether the address ranges of the two tensors overlap, counting the gaps between strided elements.
    pub(crate) fn overlaps(&self, other: &Tensor) -> bool {
        let (a, b) = (self.memory(), other.memory());
        a.start.max(b.start) < a.end.min(b.end)
    }

    fn walk(&self) -> Walk<1> {
        let strides: Strides =
            self.byte_strides().iter().map(|stride| (stride / (self.dtype.bits() / 8)) as isize).collect();
        Walk::new(&self.dims, [&strides])
    }

    /// Copies a view's elements in row-major order.
    pub(crate) fn read_view(&self, target: TensorMut) -> Result<()> {
        match self.view().filter(|_| !self.is_row_major()) {
            None => target.copy_from(self.dense()),
            Some(view) => {
                let source = TensorRef { dtype: self.dtype, dims: &[], data: super::Data::Bytes(view.bytes()) };
                with_stored!(self.dtype, T => self.walk().gather::<T>(source.stored(), 0, 0, target.stored()))
            }
        }
        Ok(())
    }

    /// Copies a tensor of the same type and dims into a view that is bound to an output.
    pub(crate) fn write_view(&mut self, source: TensorRef) -> Result<()> {
        if self.is_row_major() {
            self.dense_mut().copy_from(source);
        } else {
            let walk = self.walk();
            with_stored!(self.dtype, T => walk.scatter::<T>(source.stored(), self.dense_mut().stored(), 0));
        }
        Ok(())
    }
}
