//! Keeps one copy of each constant on the GPU, shared by all the plans of a model.
//!
//! tract-cuda uploads every constant of every plan, after folding and transposing it, through a process-wide context.
//! This module wraps that context in one that deduplicates uploads by their contents.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::{PoisonError, Weak};

use tract_gpu::device::{DEVICE_CONTEXT, DeviceContext};
use tract_gpu::tensor::{DeviceTensor, OwnedDeviceTensor};
use tract_onnx::tract_core::internal::*;

pub struct Upload {
    /// Kept for a full comparison, because hashes can collide.
    host: Arc<Tensor>,
    device: Box<dyn OwnedDeviceTensor>,
}

/// The uploads that one plan uses. An upload lives as long as any plan holds it.
pub type Uploads = Vec<Arc<Upload>>;

/// A model's uploads, keyed by the hash of their contents.
#[derive(Default)]
pub struct Weights(HashMap<u64, Weak<Upload>>);

thread_local! {
    /// Set while a plan is being compiled.
    static SHARING: RefCell<Option<(Weights, Uploads)>> = const { RefCell::new(None) };
}

impl Weights {
    /// Installs the wrapper. tract-cuda's context must already exist. Uploads outside [`Weights::share`] are
    /// unaffected.
    pub fn intercept_uploads() -> TractResult<()> {
        let mut global = DEVICE_CONTEXT.lock().unwrap_or_else(PoisonError::into_inner);
        let context = global.as_mut().context("tract-cuda has made no context")?;
        if !context.is::<Intercepted>() {
            *context = Box::new(Intercepted(context.clone().into()));
        }
        Ok(())
    }

    /// Calls `compile`, which must not panic, and also returns the constants that it uploaded or reused.
    pub fn share<T>(&mut self, compile: impl FnOnce() -> T) -> (T, Uploads) {
        self.0.retain(|_, upload| upload.strong_count() > 0);
        SHARING.set(Some((std::mem::take(self), Vec::new())));
        let (outcome, uploads);
        outcome = compile();
        (*self, uploads) = SHARING.take().unwrap_or_default();
        (outcome, uploads)
    }

    fn find_or_upload(&mut self, host: Arc<Tensor>, context: &dyn DeviceContext) -> TractResult<Arc<Upload>> {
        let hash = foldhash::fast::FixedState::default().hash_one(contents(&host));
        let known = self.0.get(&hash).and_then(Weak::upgrade);
        if let Some(upload) = known.filter(|upload| contents(&upload.host) == contents(&host)) {
            return Ok(upload);
        }
        let upload = Arc::new(Upload { device: context.tensor_to_device(host.clone().into_tvalue())?, host });
        self.0.insert(hash, Arc::downgrade(&upload));
        Ok(upload)
    }
}

/// Constants are compared as bytes, so that 0 differs from -0 and a NaN equals itself. The shape is ignored, because
/// dims of size 1 vary between plans.
fn contents(tensor: &Tensor) -> (DatumType, &[u8]) {
    (tensor.datum_type(), tensor.as_bytes())
}

#[derive(Clone)]
struct Intercepted(Arc<dyn DeviceContext>);

impl DeviceContext for Intercepted {
    fn tensor_to_device(&self, tensor: TValue) -> TractResult<Box<dyn OwnedDeviceTensor>> {
        SHARING.with_borrow_mut(|sharing| {
            let Some((weights, uploads)) = sharing else { return self.0.tensor_to_device(tensor) };
            let shape = tensor.shape().into();
            let upload = weights.find_or_upload(tensor.into_arc_tensor(), &*self.0)?;
            uploads.push(upload.clone());
            let DeviceTensor::Owned(shaped) = upload.device.reshaped(shape)? else { bail!("a constant became a view") };
            Ok(shaped)
        })
    }

    fn uninitialized_device_tensor(&self, shape: &[usize], dt: DatumType) -> TractResult<Box<dyn OwnedDeviceTensor>> {
        self.0.uninitialized_device_tensor(shape, dt)
    }

    fn uninitialized_device_exotic_tensor(&self, fact: Box<dyn ExoticFact>) -> TractResult<Box<dyn OwnedDeviceTensor>> {
        self.0.uninitialized_device_exotic_tensor(fact)
    }

    fn synchronize(&self) -> TractResult<()> {
        self.0.synchronize()
    }

    fn copy_nd(
        &self,
        from: &DeviceTensor,
        from_offset: usize,
        from_strides: &[isize],
        to: &DeviceTensor,
        to_offset: usize,
        shape: &[usize],
        to_strides: &[isize],
    ) -> TractResult<()> {
        self.0.copy_nd(from, from_offset, from_strides, to, to_offset, shape, to_strides)
    }
}
