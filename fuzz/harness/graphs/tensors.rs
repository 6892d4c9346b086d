//! Changes to the dims, types and elements of a graph's constants and feeds.

use cameo::{DType, Tensor, Text};
use prost::Message;
use prost::bytes::Bytes;

use super::super::{Chance, running};
use super::proto::{self, Dimension, Graph, TensorShape, TensorType, Type, ValueInfo};

pub fn any_type(chance: &mut Chance) -> DType {
    use DType::*;
    if chance.percent(70) {
        chance.pick(&[F32, F16, BF16, F64, I64, I32, I8, U8, U64])
    } else {
        chance.pick(DType::ALL)
    }
}

pub fn stored(name: &Bytes, tensor: &Tensor) -> proto::Tensor {
    let proto = proto::Tensor::decode(&*tensor.to_proto("").unwrap()).unwrap();
    proto::Tensor { name: name.clone(), ..proto }
}

/// Replaces a tensor by what `change` makes of it, if anything.
fn rewrite(proto: &mut proto::Tensor, change: impl FnOnce(Tensor) -> Option<Tensor>) {
    if let Some(changed) = Tensor::from_proto(&proto.encode_to_vec()).ok().and_then(|(_, tensor)| change(tensor)) {
        *proto = stored(&proto.name, &changed);
    }
}

pub fn mutate(graph: &mut Graph, chance: &mut Chance) {
    let attributes = graph.node.iter_mut().flat_map(|node| &mut node.attribute);
    let mut all =
        Vec::from_iter(attributes.filter_map(|found| found.tensor.as_deref_mut()).chain(&mut graph.initializer));
    let sizes = Vec::from_iter(all.iter().flat_map(|tensor| tensor.dims.clone()));
    match chance.below(10) {
        // Changes to all of them alike keep the nodes' checks satisfied.
        0..=2 => {
            let mut renamed = vec![(chance.among(&sizes), chance.size() as i64)];
            // Only an empty tensor can have huge dims.
            if chance.percent(35) {
                renamed = vec![(renamed[0].0, 0), (chance.among(&sizes), chance.huge())];
            }
            let rename = |size: i64| renamed.iter().find(|(old, _)| *old == Some(&size)).map_or(size, |&(_, new)| new);
            let also_elements = chance.percent(50);
            all.into_iter().for_each(|tensor| rewrite(tensor, |tensor| with_sizes(&tensor, &rename, also_elements)));
        }
        3 => {
            let (old, new) = (chance.among(&all).map(|tensor| tensor.data_type), any_type(chance));
            all.retain(|tensor| Some(tensor.data_type) == old);
            all.into_iter().for_each(|tensor| rewrite(tensor, |tensor| retyped(&tensor, new)));
        }
        4 => {
            let rank = chance.among(&all).map_or(0, |tensor| tensor.dims.len());
            let seed = chance.bits();
            for tensor in all.into_iter().filter(|tensor| tensor.dims.len() == rank) {
                rewrite(tensor, |tensor| reshaped(&tensor, &mut Chance::new(seed)));
            }
        }
        _ => chance.among(all).into_iter().for_each(|tensor| change(tensor, chance)),
    }
    for tensor in &graph.initializer {
        graph.input.iter_mut().filter(|input| input.name == tensor.name).for_each(|input| redeclare(input, tensor));
    }
}

pub fn change(proto: &mut proto::Tensor, chance: &mut Chance) {
    rewrite(proto, |tensor| match chance.below(10) {
        0 => retyped(&tensor, any_type(chance)),
        1..=3 => reshaped(&tensor, chance),
        _ => with_odd_elements(&tensor, chance),
    });
}

fn retyped(tensor: &Tensor, dtype: DType) -> Option<Tensor> {
    tensor.cast(dtype).ok().or_else(|| running::counting(dtype, tensor.dims()))
}

fn reshaped(tensor: &Tensor, chance: &mut Chance) -> Option<Tensor> {
    let mut dims = tensor.dims().to_vec();
    match chance.below(20) {
        0 => dims.clear(),
        1 => dims.resize(chance.pick(&[7, 9, 63, 64]), 1),
        2..=5 if !dims.is_empty() => {
            let rank = dims.len();
            dims[chance.below(rank)] = chance.huge() as usize;
            dims[chance.below(rank)] = 0;
        }
        _ => chance.edit(&mut dims, |chance, _| chance.size()),
    }
    running::refilled(tensor, &dims)
}

/// With other dims; and with other elements too, if asked and it may be a list of dims.
fn with_sizes(tensor: &Tensor, rename: &dyn Fn(i64) -> i64, also_elements: bool) -> Option<Tensor> {
    match tensor.as_slice::<i64>() {
        Ok(list) if tensor.dims().len() <= 1 && list.len() <= 6 && also_elements => {
            Tensor::from_slice(tensor.dims(), &Vec::from_iter(list.iter().map(|&size| rename(size)))).ok()
        }
        _ => running::refilled(tensor, &Vec::from_iter(tensor.dims().iter().map(|&size| rename(size as i64) as usize))),
    }
}

fn with_odd_elements(tensor: &Tensor, chance: &mut Chance) -> Option<Tensor> {
    fn edited<T: cameo::Element + Clone + Default>(
        tensor: &Tensor,
        chance: &mut Chance,
        new: impl FnMut(&mut Chance, &T) -> T,
    ) -> Option<Tensor> {
        let mut elements = tensor.as_slice::<T>().ok()?.to_vec();
        chance.edit(&mut elements, new);
        let list = Tensor::from_slice(&[elements.len()], &elements).ok()?;
        if tensor.dims().len() == 1 && tensor.len() <= 8 { Some(list) } else { running::refilled(&list, tensor.dims()) }
    }
    let dtype = tensor.dtype();
    match dtype {
        DType::String => edited(tensor, chance, |chance, old: &Text| chance.text(old.as_bytes()).into()),
        _ if dtype.bits() <= 8 && chance.percent(50) => {
            let mut bytes = tensor.as_bytes().ok()?.to_vec();
            chance.damage(&mut bytes);
            bytes.resize(tensor.as_bytes().ok()?.len(), 0xff);
            Tensor::from_bytes(dtype, tensor.dims(), &bytes).ok()
        }
        _ if dtype.name().contains("int") => {
            edited(&tensor.cast(DType::I64).ok()?, chance, |chance, &old| chance.int(old))?.cast(dtype).ok()
        }
        _ => edited(&tensor.cast(DType::F64).ok()?, chance, |chance, _| chance.float())?.cast(dtype).ok(),
    }
}

/// Brings an input's type and its fixed dims into line with its feed.
fn redeclare(input: &mut ValueInfo, feed: &proto::Tensor) {
    let Some(declared) = input.ty.as_mut().and_then(|ty| ty.tensor.as_mut()) else { return };
    declared.elem_type = feed.data_type;
    if let Some(shape) = &mut declared.shape {
        shape.dim.resize(feed.dims.len(), Dimension::default());
        shape.dim.iter_mut().zip(&feed.dims).for_each(|(dim, &size)| dim.value = dim.value.and(Some(size)));
    }
}

/// Changes how much is known of tensors before the run: their elements, their dims, their rank, or only their type.
pub fn change_feeding(graph: &mut Graph, chance: &mut Chance) {
    let (way, only) = (chance.below(5), chance.percent(60).then(|| chance.below(graph.initializer.len())));
    for (_, tensor) in graph.initializer.iter().enumerate().filter(|&(at, _)| only.is_none_or(|only| only == at)) {
        graph.input.retain(|input| input.name != tensor.name);
        let fixed_percent = match way {
            0 => continue,
            1 => 100,
            2 => 50,
            _ => 0,
        };
        let dim =
            |&size: &i64| Dimension { value: chance.percent(fixed_percent).then_some(size), ..Default::default() };
        let shape = (way < 4).then(|| TensorShape { dim: tensor.dims.iter().map(dim).collect() });
        let ty = Type { tensor: Some(TensorType { elem_type: tensor.data_type, shape }), ..Default::default() };
        graph.input.push(ValueInfo { name: tensor.name.clone(), ty: Some(ty) });
    }
}
