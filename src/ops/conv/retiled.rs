//! Winograd weights for the other size of tile, which are made when a run's dims first call for it.

use std::sync::{Arc, OnceLock};

use cameo_kernels::conv::Winograd2d;
use cameo_kernels::conv::window::Window;

use crate::ops::prelude::*;

/// Shared by the clones of a model. It belongs to one node, so it equals no other.
#[derive(Clone, Default)]
pub struct Retiled(Arc<OnceLock<Buffer>>);

impl PartialEq for Retiled {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Retiled {
    /// The convolution that is fastest for `window`, and its weights. `packed` are those of `conv`, which serve if there
    /// is no memory for others.
    pub fn best<'a>(
        &'a self,
        (conv, packed): (Winograd2d, &'a [f32]),
        window: &Window,
        resources: Resources,
    ) -> Result<(Winograd2d, &'a [f32])> {
        let sizes = [window.batch, window.axes[1].output, window.axes[2].output];
        let best = Winograd2d { tile: Winograd2d::best_tile(&[conv.tile, 2, 4], sizes, false), ..conv };
        if best != conv
            && self.0.get().is_none()
            && let Ok(mut weights) = Buffer::blank(best.packed_len().saturating_mul(size_of::<f32>()), resources.budget)
        {
            best.repack(resources.parallel, conv.tile, packed, weights.floats_mut());
            resources.check_cancellation()?;
            // Another clone may have been faster.
            _ = self.0.set(weights);
        }
        Ok(self.0.get().filter(|_| best != conv).map_or((conv, packed), |weights| (best, weights.floats())))
    }
}
