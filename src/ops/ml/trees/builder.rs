//! Builds a [`Forest`] from parsed nodes. Every kind of split is reduced to one kind of test: whether a feature lies
//! within an interval.

use super::forest::{Aggregate, Forest, Node, Tree, Weight};
use crate::limits::MAX_TREE_NODES;
use crate::ops::prelude::*;

#[derive(Clone, Copy)]
pub enum Comparison {
    LessOrEqual,
    Less,
    GreaterOrEqual,
    Greater,
    Equal,
    NotEqual,
}

type Interval = [f64; 2];

const ANY_NUMBER: Interval = [f64::NEG_INFINITY, f64::INFINITY];
const EMPTY: Interval = [f64::INFINITY, f64::NEG_INFINITY];

impl Comparison {
    fn opposite(self) -> Comparison {
        match self {
            Comparison::LessOrEqual => Comparison::Greater,
            Comparison::Less => Comparison::GreaterOrEqual,
            Comparison::GreaterOrEqual => Comparison::Less,
            Comparison::Greater => Comparison::LessOrEqual,
            Comparison::Equal => Comparison::NotEqual,
            Comparison::NotEqual => Comparison::Equal,
        }
    }

    /// The values that satisfy the comparison, if they form an interval.
    fn interval(self, threshold: f64) -> Option<Interval> {
        let [min, max] = ANY_NUMBER;
        Some(match self {
            Comparison::LessOrEqual => [min, threshold],
            Comparison::Less if threshold > min => [min, threshold.next_down()],
            Comparison::GreaterOrEqual => [threshold, max],
            Comparison::Greater if threshold < max => [threshold.next_up(), max],
            Comparison::Less | Comparison::Greater => EMPTY,
            Comparison::Equal => [threshold, threshold],
            Comparison::NotEqual => return None,
        })
    }
}

/// The feature that a split tests, and its two children.
#[derive(Clone, Copy)]
pub struct Split {
    pub feature: u32,
    pub if_true: u32,
    pub if_false: u32,
    pub missing_is_true: bool,
}

impl Split {
    fn test(self, [low, high]: Interval, inside: u32, outside: u32) -> Node<f64> {
        Node { low, high, feature: self.feature, next: [outside, inside] }
    }
}

pub struct ForestBuilder {
    /// `None` is a leaf.
    nodes: Vec<Option<Node<f64>>>,
    roots: Vec<usize>,
    /// Each weight, with the index of its leaf.
    weights: Vec<(usize, Weight<f64>)>,
    targets: usize,
}

impl ForestBuilder {
    /// Starts with `count` nodes, each of which is a leaf until it is given a test.
    pub fn with_leaves(count: usize, targets: usize) -> ForestBuilder {
        ForestBuilder { nodes: vec![None; count], roots: Vec::new(), weights: Vec::new(), targets }
    }

    pub fn add_root(&mut self, node: usize) {
        self.roots.push(node);
    }

    pub fn add_weight(&mut self, leaf: usize, target: usize, value: f64) {
        self.weights.push((leaf, Weight { target: target as u32, value }));
    }

    /// Makes `node` a comparison. NaN is outside every interval, so the interval describes the branch that a missing
    /// value does not take.
    pub fn set_comparison(&mut self, node: usize, split: Split, comparison: Comparison, threshold: f64) {
        let (passing, failing) = (comparison.interval(threshold), comparison.opposite().interval(threshold));
        match (passing, failing) {
            (Some(passing), _) if !split.missing_is_true || failing.is_none() || threshold.is_nan() => {
                self.set_test(node, split, split.test(passing, split.if_true, split.if_false));
            }
            _ => self.nodes[node] = failing.map(|failing| split.test(failing, split.if_false, split.if_true)),
        }
    }

    /// Makes `node` a test for membership in `set`, as a binary search over interval tests.
    pub fn set_membership(&mut self, node: usize, split: Split, set: &[f64]) {
        let mut members: Vec<f64> = set.iter().copied().filter(|member| !member.is_nan()).collect();
        members.sort_by(f64::total_cmp);
        let search = self.bisect(split, &members);
        self.set_test(node, split, search);
    }

    fn bisect(&mut self, split: Split, members: &[f64]) -> Node<f64> {
        match *members {
            [] => split.test(EMPTY, split.if_true, split.if_false),
            [member] => split.test([member, member], split.if_true, split.if_false),
            _ => {
                let (lower, upper) = members.split_at(members.len() / 2);
                let [inside, outside] = [upper, lower].map(|half| {
                    let search = self.bisect(split, half);
                    self.append(search)
                });
                split.test([upper[0], f64::INFINITY], inside, outside)
            }
        }
    }

    /// Makes `node` a test that missing values fail. If they must take the true branch, a test for them goes first.
    fn set_test(&mut self, node: usize, split: Split, mut test: Node<f64>) {
        if split.missing_is_true {
            test = split.test(ANY_NUMBER, self.append(test), split.if_true);
        }
        self.nodes[node] = Some(test);
    }

    fn append(&mut self, test: Node<f64>) -> u32 {
        self.nodes.push(Some(test));
        (self.nodes.len() - 1) as u32
    }

    /// The longest path from each node to a leaf. Nodes may share children, but must not form a cycle.
    fn heights(&self) -> Result<Vec<u32>> {
        let children = |node: usize| self.nodes[node].iter().flat_map(|test| test.next).map(|child| child as usize);
        let mut parents = vec![0u32; self.nodes.len()];
        (0..self.nodes.len()).flat_map(children).for_each(|child| parents[child] += 1);
        // Topological sort, parents first.
        let mut order: Vec<_> = (0..parents.len()).filter(|&node| parents[node] == 0).collect();
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            for child in children(node) {
                parents[child] -= 1;
                order.extend((parents[child] == 0).then_some(child));
            }
            done += 1;
        }
        ensure!(order.len() == self.nodes.len(), InvalidModel, "the nodes of a tree form a cycle");
        let mut heights = vec![0; order.len()];
        for &node in order.iter().rev() {
            heights[node] = children(node).map(|child| heights[child] + 1).max().unwrap_or(0);
        }
        Ok(heights)
    }

    /// `round_down` returns the largest `T` that does not exceed a bound.
    pub fn finish<T: Number>(mut self, aggregate: Aggregate, round_down: fn(f64) -> T) -> Result<Forest<T>> {
        let size = self.nodes.len().max(self.weights.len());
        ensure!(size <= MAX_TREE_NODES, LimitExceeded, "its trees have more than {MAX_TREE_NODES} nodes or weights");
        let heights = self.heights()?;
        if matches!(aggregate, Aggregate::Sum | Aggregate::Average) {
            self.weights.retain(|(_, weight)| weight.value != 0.0);
        }
        self.weights.sort_by_key(|&(leaf, _)| leaf);
        let mut weight_starts = vec![0u32; self.nodes.len() + 1];
        self.weights.iter().for_each(|&(leaf, _)| weight_starts[leaf + 1] += 1);
        (1..weight_starts.len()).for_each(|node| weight_starts[node] += weight_starts[node - 1]);

        let convert_node = |(node, test): (usize, &Option<Node<f64>>)| match *test {
            Some(Node { low, high, feature, next }) => {
                Node { low: T::ZERO.minus(round_down(-low)), high: round_down(high), feature, next }
            }
            None => Node { low: T::ZERO, high: T::ZERO, feature: 0, next: [node as u32; 2] },
        };
        let weight = |&(_, Weight { target, value }): &_| Weight { target, value: T::from_f64(value) };
        let mut nodes: Vec<_> = self.nodes.iter().enumerate().map(convert_node).collect();
        for &(leaf, weight) in self.weights.iter().filter(|&&(leaf, _)| self.nodes[leaf].is_none()) {
            nodes[leaf].low = nodes[leaf].low.plus(T::from_f64(weight.value));
        }
        Ok(Forest {
            nodes,
            trees: self.roots.iter().map(|&root| Tree { root: root as u32, height: heights[root] }).collect(),
            weights: self.weights.iter().map(weight).collect(),
            weight_starts,
            features: self.nodes.iter().flatten().map(|test| test.feature as usize + 1).max().unwrap_or(0),
            targets: self.targets,
            aggregate,
        })
    }
}
