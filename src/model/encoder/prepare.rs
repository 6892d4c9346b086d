//! Recognizes an encoder's inputs and outputs, and appends the pooling to its graph, which lets the optimizer drop padding.

use crate::error::{Result, ensure, error, list_names};
use crate::graph::{Document, Port};
use crate::infer::{TypedGraph, build, lower};
use crate::ops::{CustomOperators, Dim, Fact, Resources, Wire, call};
use crate::tensor::DType;

/// The outputs that hold a vector for each token, and one that is already pooled.
const TOKEN_OUTPUTS: [&str; 2] = ["last_hidden_state", "token_embeddings"];
const POOLED_OUTPUT: &str = "sentence_embedding";

/// The modes of sentence-transformers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenPooling {
    Mean,
    First,
    FirstAfterPrompt,
    Last,
    Max,
    /// The sum, over the square root of the count.
    MeanSqrtLen,
    /// By position, from 1 on.
    WeightedMean,
}

/// What makes a text's vector.
#[derive(Clone, Debug)]
pub enum Head {
    /// These poolings of its tokens, side by side.
    Pooled(Vec<TokenPooling>),
    /// The model's own pooling. The error is for a model that has none.
    Sentence(crate::Error),
    Logits,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Feed {
    Ids,
    Mask,
    Types,
    Positions,
    /// 1 for the tokens that are pooled.
    Pooled,
    /// An empty KV cache, of that many heads of that size.
    Past([usize; 2]),
}

pub struct Signature {
    pub inputs: Vec<(Feed, DType)>,
    /// The batch size and the length, where the model fixes them.
    pub fixed: [Option<usize>; 2],
    pub width: usize,
}

fn feed(port: &Port) -> Result<(Feed, DType)> {
    let feed = match (&*port.name, port.dims.as_deref()) {
        ("input_ids", _) => Feed::Ids,
        ("attention_mask" | "input_mask", _) => Feed::Mask,
        ("token_type_ids" | "segment_ids", _) => Feed::Types,
        ("position_ids", _) => Feed::Positions,
        (name, Some(&[_, Some(heads), None, Some(size)])) if name.starts_with("past") => Feed::Past([heads, size]),
        (name, _) => {
            let known = "input_ids, attention_mask, token_type_ids and position_ids";
            return Err(error!(
                Unsupported,
                "the input {name:?} cannot be made from a text; those that can are {known}"
            ));
        }
    };
    let is_matrix = matches!(feed, Feed::Past(_))
        || port.dims.as_ref().is_none_or(|dims| dims.len() == 2 && !dims.contains(&Some(0)));
    let ty = port
        .ty
        .filter(|_| is_matrix)
        .ok_or_else(|| error!(Unsupported, "the input {:?} is {port}, not [batch, sequence]", port.name))?;
    Ok((feed, ty.dtype))
}

pub fn prepare(document: &Document, head: &Head, resources: Resources) -> Result<(TypedGraph, Signature)> {
    let mut model = document.graph.clone();
    let ports = Vec::from_iter(
        document.graph.inputs.iter().zip(&document.inputs).filter(|(id, _)| model.variables[id.0].constant.is_none()),
    );
    let mut inputs = ports.iter().map(|&(&id, port)| Ok((id, feed(port)?))).collect::<Result<Vec<_>>>()?;
    let ids = inputs
        .iter()
        .position(|(_, (feed, _))| *feed == Feed::Ids)
        .ok_or_else(|| error!(InputNotFound, "the model has no input \"input_ids\""))?;
    let fixed = [0, 1].map(|axis| ports[ids].1.dims.as_ref().and_then(|dims| dims[axis]));
    inputs.swap(0, ids);
    inputs.push((model.add_variable(String::new(), None), (Feed::Pooled, DType::F32)));
    let [batch, length] = fixed.map(|size| size.map_or_else(Dim::fresh, Dim::from));
    let fact = |(feed, dtype): (Feed, DType)| match feed {
        Feed::Past([heads, size]) => {
            Fact::new(dtype.into(), Some([batch.clone(), heads.into(), 0.into(), size.into()].into_iter().collect()))
        }
        _ => Fact::new(dtype.into(), Some([batch.clone(), length.clone()].into_iter().collect())),
    };

    let named = |names: &[&str]| names.iter().find_map(|name| document.outputs.position(name));
    let output = match head {
        Head::Pooled(_) => named(&TOKEN_OUTPUTS).unwrap_or(0),
        Head::Sentence(error) => named(&[POOLED_OUTPUT]).ok_or_else(|| error.clone())?,
        Head::Logits => named(&["logits"]).unwrap_or(0),
    };
    let outputs = document
        .graph
        .outputs
        .get(output..=output)
        .ok_or_else(|| error!(OutputNotFound, "the model has no outputs"))?;
    let facts = inputs.iter().map(|&(id, input)| (id, fact(input))).collect();
    let mut graph = lower(&model, facts, outputs, &CustomOperators::default(), resources.parallel)?.graph;

    let (result, pooled, name) = (graph.outputs[0], graph.inputs[inputs.len() - 1], &document.outputs[output].name);
    let rank = graph.fact(result).rank();
    let (fits, expected) = match head {
        Head::Pooled(_) => (rank == Some(3) && name != "logits", "a vector for each token"),
        Head::Sentence(_) => (rank == Some(2), "a vector for each text"),
        Head::Logits => (matches!(rank, Some(1 | 2)), "a score for each pair of texts"),
    };
    let names = || list_names(document.outputs.iter().map(|port| &*port.name));
    ensure!(fits, Unsupported, "the output {name:?} is not {expected}; the model's outputs are {}", names());
    let origin = graph.producer(result).map(|node| node.origin.clone()).unwrap_or_default();
    graph.outputs[0] = build(&mut graph, &origin, |body| {
        let result = body.wire(result).cast(DType::F32);
        Ok(match head {
            Head::Pooled(modes) => {
                body.concat(&Vec::from_iter(modes.iter().map(|&mode| pool(mode, result, body.wire(pooled)))), 1).id
            }
            _ => call!(Flatten(result), axis = 1).id,
        })
    })?;
    let declared = document.outputs[output].dims.as_ref().and_then(|dims| *dims.last()?);
    let declared =
        declared.map(|width| if let Head::Pooled(modes) = head { width.saturating_mul(modes.len()) } else { width });
    let width = graph
        .fact(graph.outputs[0])
        .dims
        .as_ref()
        .and_then(|dims| dims[1].fixed())
        .map(|width| width as usize)
        .or(declared);
    let width = width
        .filter(|&width| width > 0)
        .ok_or_else(|| error!(Unsupported, "the width of the output {name:?} is not fixed"))?;
    Ok((graph, Signature { inputs: inputs.into_iter().map(|(_, input)| input).collect(), fixed, width }))
}

/// `mask` is `[batch, length]`.
fn pool<'a>(mode: TokenPooling, tokens: Wire<'a>, mask: Wire<'a>) -> Wire<'a> {
    let sum = |x: Wire<'a>| call!(ReduceSum(x, [1]), keepdims = false);
    let weighted = |weights: Wire<'a>| sum(tokens * weights.unsqueeze([2]));
    let total = |weights: Wire<'a>| call!(Max(sum(weights), weights.like(1e-9))).unsqueeze([1]);
    let ranks =
        || mask * call!(Range(mask.like(1.0), call!(Squeeze(mask.dim(1))).cast(DType::F32) + 1.0, mask.like(1.0)));
    match mode {
        TokenPooling::Mean => weighted(mask) / total(mask),
        TokenPooling::MeanSqrtLen => weighted(mask) / call!(Sqrt(total(mask))),
        TokenPooling::WeightedMean => weighted(ranks()) / total(ranks()),
        TokenPooling::First => call!(Gather(tokens, 0), axis = 1),
        TokenPooling::FirstAfterPrompt => {
            weighted(call!(Equal(call!(CumSum(mask, 1)), mask.like(1.0))).cast(DType::F32) * mask)
        }
        TokenPooling::Last => weighted(call!(Equal(ranks(), call!(ReduceMax(ranks(), [1])))).cast(DType::F32) * mask),
        TokenPooling::Max => call!(
            ReduceMax(call!(Where(mask.cast(DType::Bool).unsqueeze([2]), tokens, tokens.like(-1e9))), [1]),
            keepdims = false
        ),
    }
}
