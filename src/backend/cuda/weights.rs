//! One copy of each constant on the GPU, for all the plans of a model.
//!
//! tract-cuda uploads every constant of every plan, after folding and transposing it, through a context that is
//! global to the process. So that context is wrapped in one that knows the bytes which it has seen before.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::sync::{PoisonError, Weak};

use tract_gpu::device::{DEVICE_CONTEXT, DeviceContext};
use tract_gpu::tensor::{DeviceTensor, OwnedDeviceTensor};
use tract_onnx::tract_core::internal::*;

pub struct Upload {
    /// Kept to compare with, since equal hashes prove nothing.
    host: Arc<Tensor>,
    device: Box<dyn OwnedDeviceTensor>,
}

/// Those of one plan. Each lasts as long as some plan has it.
pub type Uploads = Vec<Arc<Upload>>;

/// By the hashes of their contents.
#[derive(Default)]
pub struct Weights(HashMap<u64, Weak<Upload>>);

thread_local! {
    /// Set while a plan is being compiled.
    static SHARING: RefCell<Option<(Weights, Uploads)>> = const { RefCell::new(None) };
}

impl Weights {
    /// Must follow the making of tract-cuda's context. Outside [`Weights::share`] it changes nothing.
    pub fn intercept_uploads() -> TractResult<()> {
        let mut global = DEVICE_CONTEXT.lock().unwrap_or_else(PoisonError::into_inner);
        let context = global.as_mut().context("tract-cuda has made no context")?;
        if !context.is::<Intercepted>() {
            *context = Box::new(Intercepted(context.clone().into()));
        }
        Ok(())
    }

    /// Calls `compile`, which must not panic, and gives the constants that it uploaded or found here.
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

/// As bytes, so that 0 is not -0, and a NaN is itself. Without the shape, whose dims of 1 vary from plan to plan.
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
