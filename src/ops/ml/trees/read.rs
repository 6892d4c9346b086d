//! The two ways in which attributes describe trees.

use std::collections::{BTreeMap, HashMap};

use super::draft::{Comparison, Draft, Split};
use crate::ops::ml::{expect_len, list_of};
use crate::ops::prelude::*;

/// In the order of their numbers. The next number tests for membership.
const COMPARISONS: [(&str, Comparison); 6] = [
    ("BRANCH_LEQ", Comparison::AtMost),
    ("BRANCH_LT", Comparison::Under),
    ("BRANCH_GTE", Comparison::AtLeast),
    ("BRANCH_GT", Comparison::Over),
    ("BRANCH_EQ", Comparison::Equal),
    ("BRANCH_NEQ", Comparison::Unequal),
];

pub fn numbered<T: Copy>(name: &str, number: usize, choices: &[T]) -> Result<T> {
    choices.get(number).copied().ok_or_else(|| error!(InvalidModel, "the attribute {name:?} cannot be {number}"))
}

fn tensor_values(reader: &AttributeReader, name: &str) -> Result<Vec<f64>> {
    reader.tensor(name)?.map_or(Ok(Vec::new()), |tensor| Ok(tensor.dense().floats()?.into_vec()))
}

/// A list of floats, which may also come as a tensor so as to have doubles.
pub fn reals(reader: &AttributeReader, name: &str) -> Result<Vec<f64>> {
    let (floats, doubles) = (reader.list::<f32>(name)?, tensor_values(reader, &format!("{name}_as_tensor"))?);
    ensure!(floats.is_empty() || doubles.is_empty(), InvalidModel, "it has {name:?} both as a list and as a tensor");
    Ok(floats.into_iter().map(f64::from).chain(doubles).collect())
}

fn place_among(name: &str, id: i64, len: usize) -> Result<usize> {
    let place = usize::try_from(id).ok().filter(|&place| place < len);
    place.ok_or_else(|| error!(InvalidModel, "the attribute {name:?} has the id {id}, which is not under {len}"))
}

/// What both ways say alike of each node.
struct Features {
    ids: Vec<i64>,
    missing_passes: Vec<i64>,
}

impl Features {
    fn read(reader: &AttributeReader, nodes: usize) -> Result<Features> {
        const MISSING: &str = "nodes_missing_value_tracks_true";
        let missing = Some(reader.list::<i64>(MISSING)?).filter(|list| !list.is_empty());
        let missing_passes = expect_len(MISSING, missing.unwrap_or_else(|| vec![0; nodes]), nodes)?;
        Ok(Features { ids: list_of(reader, "nodes_featureids", nodes)?, missing_passes })
    }

    fn split(&self, node: usize, passed: usize, failed: usize) -> Result<Split> {
        let feature = place_among("nodes_featureids", self.ids[node], i32::MAX as usize)? as u32;
        Ok(Split {
            feature,
            passed: passed as u32,
            failed: failed as u32,
            missing_passes: self.missing_passes[node] != 0,
        })
    }
}

/// Before opset 5, a node is known by its tree's id and its own, and a tree starts at its first node.
pub fn by_ids(reader: &AttributeReader, leaf_prefix: &str, targets: usize) -> Result<Draft> {
    let modes = reader.list::<Text>("nodes_modes")?;
    let column = |name| list_of::<i64>(reader, name, modes.len());
    let (trees, ids) = (column("nodes_treeids")?, column("nodes_nodeids")?);
    let (passed, failed) = (column("nodes_truenodeids")?, column("nodes_falsenodeids")?);
    let thresholds = expect_len("nodes_values", reals(reader, "nodes_values")?, modes.len())?;
    let (features, mut draft) = (Features::read(reader, modes.len())?, Draft::of_leaves(modes.len(), targets));

    // Exporters number a tree's nodes in their order, so only the others need a table.
    let (mut roots, mut strays) = (BTreeMap::new(), HashMap::new());
    let in_order = |root: usize, tree: i64, id: i64| {
        let place = root.checked_add(usize::try_from(id).ok()?)?;
        (trees.get(place) == Some(&tree) && ids[place] == id).then_some(place)
    };
    for (place, (&tree, &id)) in trees.iter().zip(&ids).enumerate() {
        let root = *roots.entry(tree).or_insert_with(|| {
            draft.add_root(place);
            place
        });
        let found = in_order(root, tree, id).unwrap_or_else(|| *strays.entry((tree, id)).or_insert(place));
        ensure!(found == place, InvalidModel, "tree {tree} has node {id} twice");
    }
    let find = |tree: i64, id: i64| {
        let place = roots.get(&tree).and_then(|&root| in_order(root, tree, id));
        let place = place.or_else(|| strays.get(&(tree, id)).copied());
        place.ok_or_else(|| error!(InvalidModel, "tree {tree} has no node {id}"))
    };
    for (node, mode) in modes.iter().enumerate().filter(|(_, mode)| mode.as_bytes() != b"LEAF") {
        let known = COMPARISONS.iter().find(|(name, _)| name.as_bytes() == mode.as_bytes());
        let &(_, comparison) = known.ok_or_else(|| error!(InvalidModel, "a node cannot have the mode {mode:?}"))?;
        let split = features.split(node, find(trees[node], passed[node])?, find(trees[node], failed[node])?)?;
        draft.compare(node, split, comparison, thresholds[node]);
    }

    let name = |suffix| format!("{leaf_prefix}_{suffix}");
    let weights = reals(reader, &name("weights"))?;
    let column = |suffix| list_of::<i64>(reader, &name(suffix), weights.len());
    let (trees, ids, target_ids, target_name) = (column("treeids")?, column("nodeids")?, column("ids")?, name("ids"));
    for (at, &weight) in weights.iter().enumerate() {
        draft.add_weight(find(trees[at], ids[at])?, place_among(&target_name, target_ids[at], targets)?, weight);
    }
    Ok(draft)
}

/// From opset 5 on, splits and leaves are two lists, and each is known by its place.
pub fn by_places(reader: &AttributeReader, targets: usize) -> Result<Draft> {
    let (modes, weights) = (tensor_values(reader, "nodes_modes")?, tensor_values(reader, "leaf_weights")?);
    let (splits, leaves) = (modes.len(), weights.len());
    let thresholds = expect_len("nodes_splits", tensor_values(reader, "nodes_splits")?, splits)?;
    let children = |ids: &str, flags: &str| -> Result<Vec<usize>> {
        let child = |(id, leaf): (i64, i64)| match leaf {
            0 => place_among(ids, id, splits),
            _ => Ok(splits + place_among(ids, id, leaves)?),
        };
        list_of::<i64>(reader, ids, splits)?
            .into_iter()
            .zip(list_of::<i64>(reader, flags, splits)?)
            .map(child)
            .collect()
    };
    let (passed, failed) =
        (children("nodes_truenodeids", "nodes_trueleafs")?, children("nodes_falsenodeids", "nodes_falseleafs")?);
    let (features, mut draft) = (Features::read(reader, splits)?, Draft::of_leaves(splits + leaves, targets));

    let members = tensor_values(reader, "membership_values")?;
    let mut sets = members.split_inclusive(|member| member.is_nan());
    for (node, &mode) in modes.iter().enumerate() {
        let split = features.split(node, passed[node], failed[node])?;
        if mode as usize == COMPARISONS.len() {
            let set = sets.next().ok_or_else(|| error!(InvalidModel, "\"membership_values\" has too few sets"))?;
            draft.test_membership(node, split, set);
        } else {
            draft.compare(node, split, numbered("nodes_modes", mode as usize, &COMPARISONS)?.1, thresholds[node]);
        }
    }
    for (leaf, target) in list_of::<i64>(reader, "leaf_targetids", leaves)?.into_iter().enumerate() {
        draft.add_weight(splits + leaf, place_among("leaf_targetids", target, targets)?, weights[leaf]);
    }
    for root in reader.required::<Vec<i64>>("tree_roots")? {
        draft.add_root(place_among("tree_roots", root, splits)?);
    }
    Ok(draft)
}
