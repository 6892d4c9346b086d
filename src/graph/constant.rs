//! Constant tensors. Large ones are deferred: they take no memory until they are loaded.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;

use crate::error::Result;
use crate::limits::SMALL_TENSOR_BYTES;
use crate::tensor::{Budget, DType, Shape, Tensor, Text};

/// Produces a deferred constant, by reading it from a file or computing it from other constants.
pub trait Load: Any + Send + Sync {
    fn load(&self, parallel: ParallelContext, budget: &Budget) -> Result<Tensor>;

    /// A slice along the first axis, if it can be loaded without the rest.
    fn rows(&self, _rows: Range<usize>) -> Option<Constant> {
        None
    }

    /// Whether the tensor is read directly from a file, with no computation.
    fn is_in_file(&self) -> bool {
        false
    }

    /// Roughly how many elements loading reads and writes, if that is more than the tensor's own element count.
    fn work(&self) -> usize {
        0
    }

    /// The node that computes the tensor, if any. It is an `ops::FoldedNode`, which this layer cannot name.
    fn producer(&self) -> Option<&dyn Any> {
        None
    }

    /// How many nodes are run to compute the tensor.
    fn nodes(&self) -> usize {
        0
    }

    /// The bytes of data that the loader itself holds, such as a sparse tensor's values.
    fn memory(&self) -> usize {
        0
    }

    /// The largest constant that is read or computed on the way to the tensor.
    fn largest_source(&self) -> Option<&Constant> {
        None
    }
}

/// Clones are cheap, and have the same [`Constant::identity`].
#[derive(Clone)]
pub struct Constant(Arc<Source>);

enum Source {
    Loaded(Tensor),
    Deferred { dtype: DType, dims: Shape, loader: Box<dyn Load> },
}

impl From<Tensor> for Constant {
    fn from(tensor: Tensor) -> Self {
        Constant(Arc::new(Source::Loaded(tensor)))
    }
}

impl Constant {
    /// The dims must have passed `checked_count`.
    pub fn deferred(dtype: DType, dims: &[usize], loader: impl Load + 'static) -> Self {
        Constant(Arc::new(Source::Deferred { dtype, dims: dims.into(), loader: Box::new(loader) }))
    }

    pub fn dtype(&self) -> DType {
        match &*self.0 {
            Source::Loaded(tensor) => tensor.dtype(),
            Source::Deferred { dtype, .. } => *dtype,
        }
    }

    pub fn dims(&self) -> &[usize] {
        match &*self.0 {
            Source::Loaded(tensor) => tensor.dims(),
            Source::Deferred { dims, .. } => dims,
        }
    }

    pub fn bytes(&self) -> usize {
        self.dtype().memory_for(self.dims().iter().product())
    }

    /// The bytes currently held in memory, including the contents of strings.
    pub fn memory(&self) -> usize {
        match &*self.0 {
            Source::Loaded(tensor) if tensor.dtype() == DType::String => {
                self.bytes().saturating_add(Text::total_bytes(tensor.dense().stored()))
            }
            Source::Loaded(_) => self.bytes(),
            Source::Deferred { loader, .. } => loader.memory(),
        }
    }

    /// The tensor, if it is in memory.
    pub fn loaded(&self) -> Option<&Tensor> {
        if let Source::Loaded(tensor) = &*self.0 { Some(tensor) } else { None }
    }

    /// The tensor, if it is in memory and small enough to compute with cheaply.
    pub fn small(&self) -> Option<&Tensor> {
        self.loaded().filter(|_| self.bytes() <= SMALL_TENSOR_BYTES)
    }

    /// Loads the tensor. A deferred constant is not cached, so each call repeats the work.
    pub fn load(&self, budget: &Budget) -> Result<Tensor> {
        self.load_on(ParallelContext::default(), budget)
    }

    /// Like [`Constant::load`], on several threads.
    pub fn load_on(&self, parallel: ParallelContext, budget: &Budget) -> Result<Tensor> {
        match &*self.0 {
            Source::Loaded(tensor) => Ok(tensor.clone()),
            Source::Deferred { loader, .. } => loader.load(parallel, budget),
        }
    }

    fn loader(&self) -> Option<&dyn Load> {
        if let Source::Deferred { loader, .. } = &*self.0 { Some(&**loader) } else { None }
    }

    /// The loader, if it is a `T`.
    pub fn loaded_by<T: Load>(&self) -> Option<&T> {
        (self.loader()? as &dyn Any).downcast_ref()
    }

    /// See [`Load::is_in_file`].
    pub fn is_in_file(&self) -> bool {
        self.loader().is_some_and(Load::is_in_file)
    }

    /// Roughly how many elements are read and written to load the constant.
    pub fn work(&self) -> usize {
        self.loader().map_or(0, Load::work).max(self.dims().iter().product())
    }

    /// See [`Load::rows`].
    pub fn rows(&self, rows: Range<usize>) -> Option<Constant> {
        self.loader()?.rows(rows)
    }

    /// See [`Load::producer`].
    pub fn producer(&self) -> Option<&dyn Any> {
        self.loader()?.producer()
    }

    /// How many nodes are run to load the constant.
    pub fn nodes(&self) -> usize {
        self.loader().map_or(0, Load::nodes)
    }

    /// The largest of this constant and those that it is computed from. A tie goes to the one that is loaded first.
    pub fn largest(&self) -> &Constant {
        self.loader().and_then(Load::largest_source).filter(|source| source.bytes() >= self.bytes()).unwrap_or(self)
    }

    /// An id that is unique while this constant lives.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

/// Small constants are compared bit for bit, large ones by identity.
impl PartialEq for Constant {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (&Tensor, &Tensor)| {
            a.dtype() == b.dtype()
                && a.dims() == b.dims()
                && matches!((a.as_bytes(), b.as_bytes()), (Ok(a), Ok(b)) if a == b)
        };
        self.identity() == other.identity() || self.small().zip(other.small()).is_some_and(same)
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype(), self.dims())
    }
}
