//! Makes up the inputs that `cameo bench` was not given.

use super::Result;
use crate::model::language::{cache_name, fixed_value};
use crate::{DType, Kind, Port, Tensor, Text};

/// The sizes that are tried in turn for free dims, other than the batch. Speech and vision models refuse a short input.
pub const SIZES: [usize; 4] = [1, 512, 224, 576];
const SAMPLE_RATE: f32 = 16_000.0;

#[derive(clap::Args)]
pub struct Sizes {
    /// The size of a named dim in generated inputs; may be repeated. By default it is 1, or a larger size if the model
    /// fails on that; a decoder's cache is empty
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = named_size)]
    dims: Vec<(String, usize)>,
    /// All dims of a generated input, as in audio=1x16000; may be repeated
    #[arg(long = "shape", value_name = "INPUT=DIMS", value_parser = named_shape)]
    shapes: Vec<(String, Vec<usize>)>,
}

fn named_size(text: &str) -> std::result::Result<(String, usize), &'static str> {
    text.rsplit_once('=').and_then(|(name, size)| Some((name.into(), size.parse().ok()?))).ok_or("it must be NAME=SIZE")
}

fn named_shape(text: &str) -> std::result::Result<(String, Vec<usize>), &'static str> {
    let dims = |dims: &str| dims.split('x').map(|size| size.parse().ok()).collect::<Option<_>>();
    text.rsplit_once('=').and_then(|(name, sizes)| Some((name.into(), dims(sizes)?))).ok_or("it must be INPUT=2x3x4")
}

impl Sizes {
    /// Fails for a name that none of the `ports` has.
    pub fn check(&self, ports: &[Port]) -> Result<()> {
        let mut names = Vec::from_iter(ports.iter().flat_map(|port| &port.dim_names).filter(|name| !name.is_empty()));
        names.sort();
        names.dedup();
        if let Some((name, _)) = self.dims.iter().find(|(name, _)| !names.contains(&name)) {
            return Err(format!("no input has a dim {name:?}; there are: {names:?}").into());
        }
        match self.shapes.iter().find(|(name, _)| ports.iter().all(|port| port.name != *name)) {
            Some((name, _)) => Err(format!("the model has no input {name:?}").into()),
            None => Ok(()),
        }
    }
}

pub struct Generator<'a> {
    pub sizes: &'a Sizes,
    /// Of the free dims that nothing else settles.
    pub size: usize,
    /// That of a decoder's configuration.
    pub head_size: Option<usize>,
    /// All of the model's inputs.
    pub ports: &'a [Port],
    /// Those that were read from files.
    pub given: &'a [(String, Tensor)],
}

fn is_cache(port: &Port) -> bool {
    cache_name(&port.name, "past").is_some()
}

impl Generator<'_> {
    pub fn generate(&self, port: &Port) -> Result<Tensor> {
        let known = port.ty.filter(|ty| ty.kind == Kind::Tensor).zip(self.dims(port));
        let (ty, dims) = known.ok_or_else(|| {
            format!("the input {:?} is {port}, which cannot be made up; give a file, or --shape", port.name)
        })?;
        if let Some(value) = fixed_value(port) {
            return Ok(value?);
        }
        let count = dims.iter().fold(1usize, |count, &dim| count.saturating_mul(dim));
        let mut values = Vec::new();
        values
            .try_reserve_exact(count)
            .map_err(|_| format!("the input {:?} would be too large with the dims {dims:?}", port.name))?;
        let value = |index: usize| match &*port.name {
            "sr" | "sample_rate" | "sampling_rate" => SAMPLE_RATE,
            "position_ids" | "cache_position" => (self.past_len() + index % dims.last().unwrap_or(&1)) as f32,
            _ if ty.dtype.name().contains("float") => {
                (index as u32).wrapping_mul(2_654_435_761) as f32 / u32::MAX as f32
            }
            _ => 1.0,
        };
        values.extend((0..count).map(value));
        Ok(match ty.dtype {
            DType::String => Tensor::from_slice(&dims, &vec![Text::from("text"); count]),
            dtype => Tensor::from_slice(&dims, &values)?.cast(dtype),
        }?)
    }

    fn dims(&self, port: &Port) -> Option<Vec<usize>> {
        let given = self.given.iter().find(|(name, _)| *name == port.name).map(|(_, tensor)| tensor.dims().to_vec());
        let chosen = self.sizes.shapes.iter().find(|(name, _)| *name == port.name).map(|(_, dims)| dims.clone());
        let size = |(axis, dim): (usize, &Option<usize>)| dim.unwrap_or_else(|| self.free_size(port, axis));
        given.or(chosen).or_else(|| Some(port.dims.as_ref()?.iter().enumerate().map(size).collect()))
    }

    fn free_size(&self, port: &Port, axis: usize) -> usize {
        let (name, dims) =
            (port.dim_names.get(axis).map_or("", String::as_str), port.dims.as_deref().unwrap_or_default());
        // As in the state of a recurrent layer: [layers, batch, width].
        let is_batch =
            axis == 0 || name.contains("batch") || name.is_empty() && matches!(dims, [Some(_), None, Some(_)]);
        match self.named(name) {
            Some(size) => size,
            None if is_batch => 1,
            None if is_cache(port) && name.ends_with("_dim") => self.head_size.unwrap_or(self.size),
            None if is_cache(port) => 0,
            None if port.name == "attention_mask" && self.ports.iter().any(is_cache) => {
                let ids = self.ports.iter().find(|port| port.name == "input_ids").and_then(|ids| self.dims(ids)?.pop());
                self.past_len() + ids.unwrap_or(self.size)
            }
            None => self.size,
        }
    }

    /// The size that `--dim` or a file gives to a named dim.
    fn named(&self, name: &str) -> Option<usize> {
        let in_file = |(input, tensor): &(String, Tensor)| {
            let port = self.ports.iter().find(|port| port.name == *input)?;
            tensor.dims().get(port.dim_names.iter().position(|own| own == name && !own.is_empty())?).copied()
        };
        let chosen = self.sizes.dims.iter().find(|(own, _)| own == name).map(|&(_, size)| size);
        chosen.or_else(|| self.given.iter().find_map(in_file))
    }

    /// The tokens in a decoder's cache.
    fn past_len(&self) -> usize {
        let len = |port: &Port| {
            let axis = port.dims.as_ref()?.iter().skip(1).position(Option::is_none)? + 1;
            self.dims(port)?.get(axis).copied()
        };
        self.ports.iter().filter(|port| is_cache(port)).find_map(len).unwrap_or(0)
    }
}
