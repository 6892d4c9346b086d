//! Tensors. Unlike Cameo's, they may be written after they are made, so the engine sees views of them.

use std::ffi::{CStr, c_void};
use std::fmt;
use std::ops::Deref;
use std::ptr;
use std::sync::{Mutex, MutexGuard};

use ort_sys::{ONNXTensorElementDataType, OrtMemoryInfo, OrtTensorTypeAndShapeInfo, OrtValue};

use super::Value;
use crate::allocator::{Allocation, Allocator};
use crate::boundary::{Array, ArrayMut, Ignored, Out, lock};
use crate::dtype::DType;
use crate::engine::{self, Model};
use crate::memory_info::{self, MemoryInfo};
use crate::status::{Result, ensure, error};
use crate::type_info::TensorInfo;

pub struct Tensor {
    pub dtype: DType,
    pub dims: Vec<i64>,
    place: MemoryInfo,
    elements: Elements,
}

enum Elements {
    Numbers(Memory),
    Strings(Mutex<Vec<Vec<u8>>>),
}

struct Memory {
    /// NULL if `size` is 0.
    start: *mut u8,
    size: usize,
    /// `None` if the memory is not aligned for its elements. That of an output owns the memory.
    view: Option<engine::Tensor>,
    allocation: Option<Allocation>,
}

// SAFETY: the API lets any thread use a value, and its allocator. The client keeps writes apart from other uses.
unsafe impl Send for Memory {}
// SAFETY: likewise.
unsafe impl Sync for Memory {}

/// A tensor as the engine takes it.
pub enum ForEngine<'a> {
    View(&'a engine::Tensor),
    Copy(engine::Tensor),
}

impl Deref for ForEngine<'_> {
    type Target = engine::Tensor;

    fn deref(&self) -> &engine::Tensor {
        match self {
            ForEngine::View(view) => view,
            ForEngine::Copy(copy) => copy,
        }
    }
}

pub fn element_count(dims: &[i64]) -> Result<usize> {
    ensure!(dims.iter().all(|&dim| dim >= 0), "the dims {dims:?} have a negative size");
    let count =
        if dims.contains(&0) { Some(0) } else { dims.iter().try_fold(1, |count: i64, &dim| count.checked_mul(dim)) };
    count
        .and_then(|count| count.try_into().ok())
        .ok_or_else(|| error!(ORT_INVALID_ARGUMENT, "the dims {dims:?} overflow"))
}

fn size_in_bytes(dtype: DType, dims: &[i64]) -> Result<usize> {
    let bits = element_count(dims)?.checked_mul(dtype.bits());
    Ok(bits.ok_or_else(|| error!(ORT_INVALID_ARGUMENT, "{dtype} of the dims {dims:?} is too large"))?.div_ceil(8))
}

impl Tensor {
    /// # Safety
    /// The `capacity` bytes at `start` must outlive the tensor.
    unsafe fn over(dtype: DType, dims: &[i64], place: &MemoryInfo, start: *mut u8, capacity: usize) -> Result<Self> {
        place.expect_host()?;
        ensure!(!dtype.is_string(), "strings cannot lie in the caller's memory");
        let size = size_in_bytes(dtype, dims)?;
        ensure!(size <= capacity, "{dtype} of the dims {dims:?} takes {size} bytes, but only {capacity} were given");
        let start = if size == 0 { ptr::null_mut() } else { start };
        // SAFETY: the caller's promise. A model lets go of its views when its run ends.
        let view = match unsafe { engine::Tensor::view(dtype, dims, start, size) } {
            Err(error) if error.reason == "misaligned" => None,
            view => Some(view?),
        };
        let elements = Elements::Numbers(Memory { start, size, view, allocation: None });
        Ok(Tensor { dtype, dims: dims.into(), place: place.clone(), elements })
    }

    fn owning(mut self, allocation: Allocation) -> Self {
        if let Elements::Numbers(memory) = &mut self.elements {
            memory.allocation = Some(allocation);
        }
        self
    }

    /// Its strings are empty, and its numbers not yet written.
    fn allocate(dtype: DType, dims: &[i64], allocator: Allocator) -> Result<Self> {
        let place = allocator.info()?;
        if dtype.is_string() {
            let (mut strings, count) = (Vec::new(), element_count(dims)?);
            strings.try_reserve_exact(count).map_err(|_| error!(ORT_FAIL, "there is no memory for {count} strings"))?;
            strings.resize(count, Vec::new());
            let elements = Elements::Strings(strings.into());
            return Ok(Tensor { dtype, dims: dims.into(), place: place.clone(), elements });
        }
        let size = size_in_bytes(dtype, dims)?;
        let allocation = allocator.allocate(size)?;
        // SAFETY: the tensor comes to own the memory.
        Ok(unsafe { Tensor::over(dtype, dims, place, allocation.start, size) }?.owning(allocation))
    }

    pub fn copy_of(source: &engine::Tensor, allocator: Allocator) -> Result<Self> {
        let copy = Tensor::allocate(source.dtype()?, source.dims()?, allocator)?;
        match &copy.elements {
            Elements::Numbers(memory) => memory.write(source.bytes()?.as_ptr()),
            Elements::Strings(strings) => *lock(strings) = source.strings()?.into_iter().map(Vec::from).collect(),
        }
        Ok(copy)
    }

    /// An output of numbers, without a copy.
    pub fn take(model: &mut Model, name: &CStr) -> Result<Self> {
        let (view, start) = model.take_output(name)?;
        let (dtype, dims, size) = (view.dtype()?, view.dims()?.into(), view.bytes()?.len());
        let start = if size == 0 { ptr::null_mut() } else { start };
        let elements = Elements::Numbers(Memory { start, size, view: Some(view), allocation: None });
        Ok(Tensor { dtype, dims, place: memory_info::CPU.clone(), elements })
    }

    /// What a run can read and write in place, if there is such a thing.
    pub fn view(&self) -> Option<&engine::Tensor> {
        if let Elements::Numbers(memory) = &self.elements { memory.view.as_ref() } else { None }
    }

    pub fn for_engine(&self) -> Result<ForEngine<'_>> {
        let copy = match &self.elements {
            Elements::Numbers(Memory { view: Some(view), .. }) => return Ok(ForEngine::View(view)),
            Elements::Numbers(Memory { start, size, .. }) => {
                // SAFETY: it is the client's memory, of this size; and not empty, since it is misaligned.
                engine::Tensor::from_bytes(self.dtype, &self.dims, unsafe { std::slice::from_raw_parts(*start, *size) })
            }
            Elements::Strings(strings) => engine::Tensor::from_strings(&self.dims, &lock(strings)),
        };
        copy.map(ForEngine::Copy)
    }

    /// Copies the elements of a tensor of the same type and dims.
    pub fn assign(&self, source: &Tensor) -> Result {
        ensure!(self.dtype == source.dtype && self.dims == source.dims, "{source} cannot be written to {self}");
        match &self.elements {
            Elements::Numbers(memory) => memory.write(source.memory()?.start),
            Elements::Strings(strings) => {
                let copy = source.strings()?.clone();
                *lock(strings) = copy;
            }
        }
        Ok(())
    }

    pub fn info(&self) -> TensorInfo {
        TensorInfo { dtype: Some(self.dtype), dims: Some(self.dims.clone()), dim_names: Vec::new() }
    }

    pub fn strings(&self) -> Result<MutexGuard<'_, Vec<Vec<u8>>>> {
        match &self.elements {
            Elements::Strings(strings) => Ok(lock(strings)),
            Elements::Numbers(_) => Err(error!(ORT_INVALID_ARGUMENT, "the tensor is {self}, not of strings")),
        }
    }

    fn memory(&self) -> Result<&Memory> {
        match &self.elements {
            Elements::Numbers(memory) => Ok(memory),
            Elements::Strings(_) => Err(error!(ORT_NOT_IMPLEMENTED, "a tensor of strings has no memory to point at")),
        }
    }
}

impl Memory {
    /// `source` is the memory of a tensor of the same type and dims.
    fn write(&self, source: *const u8) {
        // SAFETY: both have `size` bytes, and the client leaves them alone during its call.
        unsafe { self.start.copy_from(source, self.size) }
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.dims)
    }
}

pub fn create(allocator: Allocator, dims: Array<i64>, rank: usize, dtype: i32, out: Out<*mut OrtValue>) -> Result {
    out.give(Value::from(Tensor::allocate(DType::from_client(dtype)?, dims.items(rank)?, allocator)?))
}

pub fn create_over(
    place: &MemoryInfo,
    data: *mut c_void,
    size: usize,
    dims: Array<i64>,
    rank: usize,
    dtype: i32,
    out: Out<*mut OrtValue>,
) -> Result {
    // SAFETY: the API has the client keep the memory for as long as the value is used.
    out.give(Value::from(unsafe {
        Tensor::over(DType::from_client(dtype)?, dims.items(rank)?, place, data.cast(), size)
    }?))
}

pub fn create_owning(
    deleter: Allocator,
    data: *mut c_void,
    size: usize,
    dims: Array<i64>,
    rank: usize,
    dtype: i32,
    out: Out<*mut OrtValue>,
) -> Result {
    let (dtype, dims, start) = (DType::from_client(dtype)?, dims.items(rank)?, data.cast());
    // SAFETY: the client gives up the memory, if this succeeds.
    out.give(Value::from(unsafe {
        Tensor::over(dtype, dims, deleter.info()?, start, size)?.owning(deleter.adopt(start))
    }))
}

pub fn mutable_data(value: &Value, out: Out<*mut c_void>) -> Result {
    out.set(value.tensor()?.memory()?.start.cast())
}

pub fn data(value: &Value, out: Out<*const c_void>) -> Result {
    out.set(value.tensor()?.memory()?.start.cast())
}

pub fn size(value: &Value, out: Out<usize>) -> Result {
    out.set(value.tensor()?.memory()?.size)
}

pub fn element_at(value: &Value, location: Array<i64>, rank: usize, out: Out<*mut c_void>) -> Result {
    let (tensor, location) = (value.tensor()?, location.items(rank)?);
    let (memory, axes) = (tensor.memory()?, || location.iter().zip(&tensor.dims));
    ensure!(tensor.dtype.bits() >= 8, "the elements of {tensor} have no addresses of their own");
    let is_inside = rank == tensor.dims.len() && axes().all(|(index, &dim)| (0..dim).contains(index));
    ensure!(is_inside, "{tensor} has no element {location:?}");
    let index = axes().fold(0, |outer, (index, dim)| outer * dim + index) as usize;
    out.set(memory.start.wrapping_add(index * (tensor.dtype.bits() / 8)).cast())
}

pub fn info(value: &Value, out: Out<*mut OrtTensorTypeAndShapeInfo>) -> Result {
    out.give(value.tensor()?.info())
}

pub fn lend_info(
    value: &Value,
    dtype: Out<ONNXTensorElementDataType>,
    dims: Out<*const i64>,
    rank: Out<usize>,
) -> Result {
    let tensor = value.tensor()?;
    dtype.set(tensor.dtype.for_client())?;
    dims.set(if tensor.dims.is_empty() { ptr::null() } else { tensor.dims.as_ptr() })?;
    rank.set(tensor.dims.len())
}

pub fn place(value: &Value, out: Out<*const OrtMemoryInfo>) -> Result {
    out.lend(Some(&value.tensor()?.place))
}

pub fn copy_all(
    _environment: Ignored,
    sources: Array<*const OrtValue>,
    targets: ArrayMut<*const OrtValue>,
    _stream: Ignored,
    count: usize,
) -> Result {
    let targets = targets.filled();
    let mut pairs = targets.handles::<Value>(count)?.into_iter().zip(sources.handles::<Value>(count)?);
    pairs.try_for_each(|(target, source)| target.tensor()?.assign(source.tensor()?))
}
