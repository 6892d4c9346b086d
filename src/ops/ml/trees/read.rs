//! Parses trees from attributes, in the format before opset 5 and in the one from opset 5 on.

use std::collections::{BTreeMap, HashMap};

use super::builder::{Comparison, ForestBuilder, Split};
use crate::ops::ml::{expect_len, list_with_len};
use crate::ops::prelude::*;

/// Ordered by their integer values in opset 5. The next value is `BRANCH_MEMBER`.
const COMPARISONS: [(&str, Comparison); 6] = [
    ("BRANCH_LEQ", Comparison::LessOrEqual),
    ("BRANCH_LT", Comparison::Less),
    ("BRANCH_GTE", Comparison::GreaterOrEqual),
    ("BRANCH_GT", Comparison::Greater),
    ("BRANCH_EQ", Comparison::Equal),
    ("BRANCH_NEQ", Comparison::NotEqual),
];

pub fn choice_by_number<T: Copy>(name: &str, number: usize, choices: &[T]) -> Result<T> {
    choices.get(number).copied().ok_or_else(|| error!(InvalidModel, "the attribute {name:?} cannot be {number}"))
}

fn tensor_values(reader: &AttributeReader, name: &str) -> Result<Vec<f64>> {
    reader.tensor(name)?.map_or(Ok(Vec::new()), |tensor| Ok(tensor.dense().floats()?.into_vec()))
}

/// Reads a list of floats, or its `_as_tensor` variant, which can hold doubles.
pub fn float_list(reader: &AttributeReader, name: &str) -> Result<Vec<f64>> {
    let (floats, doubles) = (reader.list::<f32>(name)?, tensor_values(reader, &format!("{name}_as_tensor"))?);
    ensure!(floats.is_empty() || doubles.is_empty(), InvalidModel, "it has {name:?} both as a list and as a tensor");
    Ok(floats.into_iter().map(f64::from).chain(doubles).collect())
}

fn checked_index(name: &str, id: i64, len: usize) -> Result<usize> {
    let index = usize::try_from(id).ok().filter(|&index| index < len);
    index.ok_or_else(|| error!(InvalidModel, "the attribute {name:?} has the id {id}, which is not under {len}"))
}

/// The per-node attributes that both formats share.
struct SplitAttributes {
    ids: Vec<i64>,
    missing_is_true: Vec<i64>,
}

impl SplitAttributes {
    fn read(reader: &AttributeReader, nodes: usize) -> Result<SplitAttributes> {
        const MISSING: &str = "nodes_missing_value_tracks_true";
        let missing = Some(reader.list::<i64>(MISSING)?).filter(|list| !list.is_empty());
        let missing_is_true = expect_len(MISSING, missing.unwrap_or_else(|| vec![0; nodes]), nodes)?;
        Ok(SplitAttributes { ids: list_with_len(reader, "nodes_featureids", nodes)?, missing_is_true })
    }

    fn split(&self, node: usize, if_true: usize, if_false: usize) -> Result<Split> {
        let feature = checked_index("nodes_featureids", self.ids[node], i32::MAX as usize)? as u32;
        Ok(Split {
            feature,
            if_true: if_true as u32,
            if_false: if_false as u32,
            missing_is_true: self.missing_is_true[node] != 0,
        })
    }
}

/// Before opset 5, a node is identified by a tree ID and a node ID, and a tree's first node is its root.
pub fn from_node_ids(reader: &AttributeReader, leaf_prefix: &str, targets: usize) -> Result<ForestBuilder> {
    let modes = reader.list::<Text>("nodes_modes")?;
    let column = |name| list_with_len::<i64>(reader, name, modes.len());
    let (trees, ids) = (column("nodes_treeids")?, column("nodes_nodeids")?);
    let (if_true, if_false) = (column("nodes_truenodeids")?, column("nodes_falsenodeids")?);
    let thresholds = expect_len("nodes_values", float_list(reader, "nodes_values")?, modes.len())?;
    let features = SplitAttributes::read(reader, modes.len())?;
    let mut builder = ForestBuilder::with_leaves(modes.len(), targets);

    // Exporters usually number a tree's nodes in order, so only the exceptions need a hash table.
    let (mut roots, mut out_of_order) = (BTreeMap::new(), HashMap::new());
    let in_order = |root: usize, tree: i64, id: i64| {
        let index = root.checked_add(usize::try_from(id).ok()?)?;
        (trees.get(index) == Some(&tree) && ids[index] == id).then_some(index)
    };
    for (index, (&tree, &id)) in trees.iter().zip(&ids).enumerate() {
        let root = *roots.entry(tree).or_insert_with(|| {
            builder.add_root(index);
            index
        });
        let found = in_order(root, tree, id).unwrap_or_else(|| *out_of_order.entry((tree, id)).or_insert(index));
        ensure!(found == index, InvalidModel, "tree {tree} has node {id} twice");
    }
    let find = |tree: i64, id: i64| {
        let index = roots.get(&tree).and_then(|&root| in_order(root, tree, id));
        let index = index.or_else(|| out_of_order.get(&(tree, id)).copied());
        index.ok_or_else(|| error!(InvalidModel, "tree {tree} has no node {id}"))
    };
    for (node, mode) in modes.iter().enumerate().filter(|(_, mode)| mode.as_bytes() != b"LEAF") {
        let known = COMPARISONS.iter().find(|(name, _)| name.as_bytes() == mode.as_bytes());
        let &(_, comparison) = known.ok_or_else(|| error!(InvalidModel, "a node cannot have the mode {mode:?}"))?;
        let split = features.split(node, find(trees[node], if_true[node])?, find(trees[node], if_false[node])?)?;
        builder.set_comparison(node, split, comparison, thresholds[node]);
    }

    let name = |suffix| format!("{leaf_prefix}_{suffix}");
    let weights = float_list(reader, &name("weights"))?;
    let column = |suffix| list_with_len::<i64>(reader, &name(suffix), weights.len());
    let (trees, ids) = (column("treeids")?, column("nodeids")?);
    let target_ids = column("ids")?;
    let target_name = name("ids");
    for (i, &weight) in weights.iter().enumerate() {
        builder.add_weight(find(trees[i], ids[i])?, checked_index(&target_name, target_ids[i], targets)?, weight);
    }
    Ok(builder)
}

/// From opset 5 on, splits and leaves are separate lists, and a node is identified by its index.
pub fn from_node_indices(reader: &AttributeReader, targets: usize) -> Result<ForestBuilder> {
    let (modes, weights) = (tensor_values(reader, "nodes_modes")?, tensor_values(reader, "leaf_weights")?);
    let (splits, leaves) = (modes.len(), weights.len());
    let thresholds = expect_len("nodes_splits", tensor_values(reader, "nodes_splits")?, splits)?;
    let children = |ids: &str, flags: &str| -> Result<Vec<usize>> {
        let child = |(id, leaf): (i64, i64)| match leaf {
            0 => checked_index(ids, id, splits),
            _ => Ok(splits + checked_index(ids, id, leaves)?),
        };
        list_with_len::<i64>(reader, ids, splits)?
            .into_iter()
            .zip(list_with_len::<i64>(reader, flags, splits)?)
            .map(child)
            .collect()
    };
    let (if_true, if_false) =
        (children("nodes_truenodeids", "nodes_trueleafs")?, children("nodes_falsenodeids", "nodes_falseleafs")?);
    let features = SplitAttributes::read(reader, splits)?;
    let mut builder = ForestBuilder::with_leaves(splits + leaves, targets);

    let members = tensor_values(reader, "membership_values")?;
    let mut sets = members.split_inclusive(|member| member.is_nan());
    for (node, &mode) in modes.iter().enumerate() {
        let split = features.split(node, if_true[node], if_false[node])?;
        if mode as usize == COMPARISONS.len() {
            let set = sets.next().ok_or_else(|| error!(InvalidModel, "\"membership_values\" has too few sets"))?;
            builder.set_membership(node, split, set);
        } else {
            let (_, comparison) = choice_by_number("nodes_modes", mode as usize, &COMPARISONS)?;
            builder.set_comparison(node, split, comparison, thresholds[node]);
        }
    }
    for (leaf, target) in list_with_len::<i64>(reader, "leaf_targetids", leaves)?.into_iter().enumerate() {
        builder.add_weight(splits + leaf, checked_index("leaf_targetids", target, targets)?, weights[leaf]);
    }
    for root in reader.required::<Vec<i64>>("tree_roots")? {
        builder.add_root(checked_index("tree_roots", root, splits)?);
    }
    Ok(builder)
}
