//! The models behind a session.
//!
//! A session runs on many threads at once, and a model on one, so each run borrows a clone. And a run may
//! give an input that Cameo fixed when it built the model: one with an initializer, or a scalar, for which
//! ONNX Runtime takes any dims. The first such run builds a variant of the model.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex};

use super::clones::Clones;
use crate::boundary::lock;
use crate::engine::{InputProfile, Model, ModelData, Port};
use crate::status::Result;
use crate::value::Value;

pub struct Models {
    usual: Clones,
    /// `None` if no run can need one, so that the model's file or bytes are let go.
    variants: Option<Variants>,
}

struct Variants {
    data: ModelData,
    profiles: Vec<InputProfile>,
    options: Vec<(CString, CString)>,
    /// The inputs that can call for one, and whether each has an initializer.
    triggers: HashMap<CString, (Port, bool)>,
    built: Mutex<Vec<(Vec<InputProfile>, Arc<Clones>)>>,
}

impl Variants {
    fn profile_for(&self, name: &CStr, value: &Value) -> Option<InputProfile> {
        let ((port, has_initializer), tensor) = (self.triggers.get(name)?, value.as_tensor()?);
        let declared = port.dims.clone().filter(|dims| !dims.is_empty());
        let dims = declared.unwrap_or_else(|| vec![-1; tensor.dims.len()]);
        let dtype = port.dtype.unwrap_or(tensor.dtype);
        (*has_initializer || !dims.is_empty()).then(|| InputProfile { name: name.into(), dtype, dims })
    }

    /// `None` if the usual model takes these inputs.
    fn clones_for(&self, inputs: &[(&CStr, &Value)]) -> Result<Option<Arc<Clones>>> {
        let mut profiles: Vec<_> = inputs.iter().filter_map(|(name, value)| self.profile_for(name, value)).collect();
        if profiles.is_empty() {
            return Ok(None);
        }
        profiles.sort_by(|one, other| one.name.cmp(&other.name));
        let mut built = lock(&self.built);
        if let Some((_, clones)) = built.iter().find(|(own, _)| *own == profiles) {
            return Ok(Some(clones.clone()));
        }
        let clones = Arc::new(Clones::new(self.data.build(self.profiles.iter().chain(&profiles), &self.options)?));
        built.push((profiles, clones.clone()));
        Ok(Some(clones))
    }
}

impl Models {
    pub fn new(
        data: ModelData,
        profiles: Vec<InputProfile>,
        options: Vec<(CString, CString)>,
        inputs: &[Port],
        initializers: &[Port],
    ) -> Result<Self> {
        let usual = Clones::new(data.build(&profiles, &options)?);
        let scalars = inputs.iter().filter(|port| port.is_tensor() && port.dims.as_ref().is_some_and(Vec::is_empty));
        let triggers = scalars.map(|port| (port, false)).chain(initializers.iter().map(|port| (port, true)));
        let triggers: HashMap<_, _> =
            triggers.map(|(port, has_initializer)| (port.name.clone(), (port.clone(), has_initializer))).collect();
        let variants = Variants { data, profiles, options, triggers, built: Mutex::default() };
        Ok(Models { usual, variants: Some(variants).filter(|variants| !variants.triggers.is_empty()) })
    }

    pub fn outputs(&self) -> Result<Vec<Port>> {
        self.usual.original().outputs()
    }

    /// Lends `task` a model that has these inputs, and no others. With `frees_memory`, it keeps no working memory afterwards.
    pub fn lend<T>(
        &self,
        inputs: &[(&CStr, &Value)],
        frees_memory: bool,
        task: impl FnOnce(&mut Model) -> Result<T>,
    ) -> Result<T> {
        let variant = self.variants.as_ref().map_or(Ok(None), |variants| variants.clones_for(inputs))?;
        variant.as_deref().unwrap_or(&self.usual).lend(frees_memory, |model| {
            inputs.iter().try_for_each(|(name, value)| value.feed(model, name))?;
            task(model)
        })
    }
}
