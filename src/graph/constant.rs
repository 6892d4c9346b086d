//! Constant tensors, of which the large ones take no memory until they are needed.

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;

use crate::error::Result;
use crate::limits::SMALL_TENSOR_BYTES;
use crate::tensor::{Budget, DType, Shape, Tensor, Text};

/// A way to get a tensor: read it from a file, or compute it from other constants.
pub trait Load: Any + Send + Sync {
    fn load(&self, parallel: ParallelContext, budget: &Budget) -> Result<Tensor>;

    /// A part along its first axis, if that can be had without the rest.
    fn rows(&self, _rows: Range<usize>) -> Option<Constant> {
        None
    }

    /// Whether it is read from a file as it lies there.
    fn is_in_file(&self) -> bool {
        false
    }

    /// About how many elements are read and written to load it, if that is more than its own.
    fn work(&self) -> usize {
        0
    }

    /// The node that computes it, if one does. Its type belongs to a higher layer: `ops::FoldedNode`.
    fn producer(&self) -> Option<&dyn Any> {
        None
    }

    /// How many nodes are run for it.
    fn nodes(&self) -> usize {
        0
    }

    /// The bytes that it holds, if it is more than a way to get them.
    fn memory(&self) -> usize {
        0
    }

    /// The largest constant that is read or computed for it.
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

    /// The bytes that it holds now, with those of its strings.
    pub fn memory(&self) -> usize {
        match &*self.0 {
            Source::Loaded(tensor) if tensor.dtype() == DType::String => {
                self.bytes().saturating_add(Text::total_bytes(tensor.dense().stored()))
            }
            Source::Loaded(_) => self.bytes(),
            Source::Deferred { loader, .. } => loader.memory(),
        }
    }

    /// The tensor, if it is at hand.
    pub fn loaded(&self) -> Option<&Tensor> {
        if let Source::Loaded(tensor) = &*self.0 { Some(tensor) } else { None }
    }

    /// The tensor, if it is at hand and cheap to compute with.
    pub fn small(&self) -> Option<&Tensor> {
        self.loaded().filter(|_| self.bytes() <= SMALL_TENSOR_BYTES)
    }

    /// The tensor. A deferred one is not kept, so each call does the work again.
    pub fn load(&self, budget: &Budget) -> Result<Tensor> {
        self.load_on(ParallelContext::default(), budget)
    }

    /// As [`Constant::load`], on several threads.
    pub fn load_on(&self, parallel: ParallelContext, budget: &Budget) -> Result<Tensor> {
        match &*self.0 {
            Source::Loaded(tensor) => Ok(tensor.clone()),
            Source::Deferred { loader, .. } => loader.load(parallel, budget),
        }
    }

    fn loader(&self) -> Option<&dyn Load> {
        if let Source::Deferred { loader, .. } = &*self.0 { Some(&**loader) } else { None }
    }

    /// Its loader, if that is a `T`.
    pub fn loaded_by<T: Load>(&self) -> Option<&T> {
        (self.loader()? as &dyn Any).downcast_ref()
    }

    /// See [`Load::is_in_file`].
    pub fn is_in_file(&self) -> bool {
        self.loader().is_some_and(Load::is_in_file)
    }

    /// About how many elements are read and written to load it.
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

    /// How many nodes are run to load it.
    pub fn nodes(&self) -> usize {
        self.loader().map_or(0, Load::nodes)
    }

    /// The largest of itself and those that are read or computed for it. Of equal ones, the first in that work.
    pub fn largest(&self) -> &Constant {
        self.loader().and_then(Load::largest_source).filter(|source| source.bytes() >= self.bytes()).unwrap_or(self)
    }

    /// A number that no other constant has while this one lives.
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
