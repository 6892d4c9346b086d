//! Recognizes the inputs and outputs of a decoder by the names that exporters give them.

use crate::error::{Error, Reason, Result, ensure, error};
use crate::graph::{Document, Port, VariableId};
use crate::ops::{Dim, Fact};
use crate::tensor::{Budget, DType, Tensor};

/// What is fed to an input.
#[derive(Clone, Copy, PartialEq)]
pub enum Feed {
    Ids,
    /// Ones, for the cached tokens and the new ones.
    Mask,
    Positions,
    /// A list of one number: the tokens in the cache.
    PastLen,
    /// The indices of the tokens whose logits are wanted.
    LogitRows,
    /// What the last run gave in this output of the model.
    Past(VariableId),
}

#[derive(Clone)]
pub struct Input {
    pub id: VariableId,
    pub feed: Feed,
    pub dtype: DType,
    /// With a batch of 1. A `None` counts tokens.
    pub dims: Vec<Option<usize>>,
}

impl Input {
    pub fn fact(&self, tokens: &Dim) -> Fact {
        let free = || if matches!(self.feed, Feed::Ids | Feed::Positions) { tokens.clone() } else { Dim::fresh() };
        Fact::new(self.dtype.into(), Some(self.dims.iter().map(|dim| dim.map_or_else(free, Dim::from)).collect()))
    }

    /// The value of a past input before the first token.
    pub fn initial(&self) -> Result<Tensor> {
        Tensor::zeros(self.dtype, &Vec::from_iter(self.dims.iter().map(|dim| dim.unwrap_or(0))), &Budget::default())
    }
}

pub fn logits(document: &Document) -> Result<VariableId> {
    let names = || document.outputs.iter().map(|output| &*output.name);
    let position = document
        .outputs
        .position("logits")
        .ok_or_else(|| Error::no_such(Reason::OutputNotFound, "output", "logits", names()))?;
    Ok(document.graph.outputs[position])
}

/// The value of an input that only chooses how the model runs.
pub fn fixed_value(port: &Port) -> Option<Result<Tensor>> {
    let value = match &*port.name {
        "use_cache_branch" => 1i64,
        // This means all, of which the wanted ones are selected later.
        "num_logits_to_keep" | "logits_to_keep" => 0,
        _ => return None,
    };
    let (dims, dtype) = (vec![1; port.dims.as_ref().map_or(0, Vec::len)], port.ty?.dtype);
    Some(Tensor::from_slice(&dims, &[value]).and_then(|value| value.cast(dtype)))
}

/// What is left of a name without the word that says past or present.
pub fn cache_name<'a>(name: &'a str, tense: &str) -> Option<&'a str> {
    let rest = name.strip_prefix(tense)?;
    Some(rest.strip_prefix("_key_values").unwrap_or(rest).trim_start_matches(['.', '_']))
}

/// `head_size` is that of the model's configuration, for files that leave it free.
pub fn input(document: &Document, id: VariableId, port: &Port, head_size: Option<usize>) -> Result<Input> {
    let present =
        |past: &str| document.outputs.iter().position(|output| cache_name(&output.name, "present") == Some(past));
    let feed = match (&*port.name, cache_name(&port.name, "past").and_then(present)) {
        ("input_ids", _) => Feed::Ids,
        ("attention_mask", _) => Feed::Mask,
        ("position_ids" | "cache_position", _) => Feed::Positions,
        (_, Some(output)) => Feed::Past(document.graph.outputs[output]),
        (name, _) => {
            let known = "input_ids, attention_mask, position_ids, and past inputs that have present outputs";
            return Err(error!(Unsupported, "a generator cannot feed the input {name:?}; it knows {known}"));
        }
    };
    let untyped = || error!(Unsupported, "the input {:?} is {port}, and needs a type and a rank", port.name);
    let (ty, declared) = port.ty.zip(port.dims.as_ref()).filter(|(_, dims)| !dims.is_empty()).ok_or_else(untyped)?;
    let last = declared.len() - 1;
    let size = |(axis, &dim): (usize, &Option<usize>)| match feed {
        Feed::Past(_) if axis == 0 => dim.or(Some(1)),
        Feed::Past(_) if port.dim_names.get(axis).is_some_and(|name| name.ends_with("_dim")) => dim.or(head_size),
        Feed::Past(_) => dim,
        _ if axis == last => None,
        _ => dim.or(Some(1)),
    };
    let is_row = matches!(feed, Feed::Past(_) | Feed::Positions) || matches!(declared[..], [None | Some(1), None]);
    ensure!(
        is_row,
        Unsupported,
        "the input {:?} is {port}; a generator needs [batch, sequence], of any length",
        port.name
    );
    Ok(Input { id, feed, dtype: ty.dtype, dims: declared.iter().enumerate().map(size).collect() })
}
