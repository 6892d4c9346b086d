//! Describing a few nodes by their operators' types, and finding them.
//!
//! `var(X) * op::<Reshape>([var(X)])` matches the product of a variable and of its own Reshape, in either order.

use std::marker::PhantomData;
use std::ops::{Add, Div, Index, Mul, Sub};
use std::rc::Rc;

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::Operator;

const MAX_BINDINGS: usize = 8;

/// A name for a variable in a pattern. Wherever it occurs, it stands for the same one. The numbers of one pattern's
/// `Var`s and [`Op`]s must differ.
#[derive(Clone, Copy)]
pub struct Var(pub usize);

/// A name for a node whose operator is a `T`.
pub struct Op<T>(Var, PhantomData<T>);

impl<T: Operator> Op<T> {
    pub const fn new(number: usize) -> Self {
        Op(Var(number), PhantomData)
    }

    /// As [`op`], under this name.
    pub fn of(self, inputs: impl Into<Vec<Pattern>>) -> Pattern {
        op::<T>(inputs).bind(self.0)
    }

    /// As [`op_if`], under this name.
    pub fn of_if(self, test: fn(&T) -> bool, inputs: impl Into<Vec<Pattern>>) -> Pattern {
        op_if(test, inputs).bind(self.0)
    }
}

type Test = dyn Fn(&TypedGraph, &TypedNode) -> bool;

#[derive(Clone)]
pub enum Pattern {
    Any,
    Constant,
    Scalar(f64),
    Node { test: Rc<Test>, inputs: Vec<Pattern> },
    Bind(Var, Box<Pattern>),
    OneOf(Vec<Pattern>),
}

/// Any variable.
pub fn var(name: Var) -> Pattern {
    Pattern::Any.bind(name)
}

/// Any constant.
pub fn constant(name: Var) -> Pattern {
    Pattern::Constant.bind(name)
}

/// A constant of one element, with this value.
pub fn scalar(value: f64) -> Pattern {
    Pattern::Scalar(value)
}

/// The output of a node that passes `test`, and whose first inputs match `inputs`. It may have further ones.
pub fn node(test: impl Fn(&TypedGraph, &TypedNode) -> bool + 'static, inputs: impl Into<Vec<Pattern>>) -> Pattern {
    Pattern::Node { test: Rc::new(test), inputs: inputs.into() }
}

/// The output of a node whose operator is a `T`.
pub fn op<T: Operator>(inputs: impl Into<Vec<Pattern>>) -> Pattern {
    node(|_, node| node.is::<T>(), inputs)
}

/// As [`op`], if the operator passes `test`.
pub fn op_if<T: Operator>(test: fn(&T) -> bool, inputs: impl Into<Vec<Pattern>>) -> Pattern {
    node(move |_, node| node.downcast().is_some_and(test), inputs)
}

/// This function of `input`.
pub fn unary(function: Activation, input: Pattern) -> Pattern {
    node(move |graph, node| graph.activation_of(node) == Some(function), [input])
}

/// Any function of `input` that kernels can apply.
pub fn any_unary(input: Pattern) -> Pattern {
    node(|graph, node| graph.activation_of(node).is_some(), [input])
}

pub fn one_of(choices: impl Into<Vec<Pattern>>) -> Pattern {
    Pattern::OneOf(choices.into())
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident,)*) => {$(
        impl $trait for Pattern {
            type Output = Pattern;

            fn $method(self, other: Pattern) -> Pattern {
                node(|_, node| node.arithmetic() == Some(Arithmetic::$trait), [self, other])
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div,);

/// A variable, and the node that gives it.
#[derive(Clone, Copy)]
struct Place<'a> {
    id: VariableId,
    producer: Option<&'a TypedNode>,
}

type Bindings<'a> = [Option<Place<'a>>; MAX_BINDINGS];

impl Pattern {
    /// Gives what it matches a name.
    pub fn bind(self, name: Var) -> Pattern {
        Pattern::Bind(name, Box::new(self))
    }

    /// Each way in which it describes `root`, which need not be in the graph yet.
    pub fn matches<'r>(&self, graph: &TypedGraph, root: &'r TypedNode) -> Vec<Match<'r>> {
        let place = Place { id: root.outputs[0], producer: Some(root) };
        let found = |bindings: Bindings| Match {
            root,
            variables: bindings.map(|place| Some(place?.id)),
            nodes: bindings.map(|place| place?.producer.cloned()),
        };
        self.extend(graph, place, Bindings::default()).into_iter().map(found).collect()
    }

    /// Each way to add to `bindings` so that it describes `place`.
    fn extend<'a>(&self, graph: &'a TypedGraph, place: Place<'a>, mut bindings: Bindings<'a>) -> Vec<Bindings<'a>> {
        let only_if = |matches: bool| Vec::from_iter(matches.then_some(bindings));
        match self {
            Pattern::Any => only_if(true),
            Pattern::Constant => only_if(graph.fact(place.id).constant().is_some()),
            Pattern::Scalar(value) => only_if(graph.fact(place.id).single() == Some(*value)),
            Pattern::OneOf(choices) => {
                choices.iter().flat_map(|choice| choice.extend(graph, place, bindings)).collect()
            }
            Pattern::Bind(name, _) if bindings[name.0].is_some_and(|bound| bound.id != place.id) => Vec::new(),
            Pattern::Bind(name, pattern) => {
                // A match copies its nodes, and that of a mere variable may be a whole subgraph.
                let producer = place.producer.filter(|_| !matches!(**pattern, Pattern::Any));
                bindings[name.0].get_or_insert(Place { producer, ..place });
                pattern.extend(graph, place, bindings)
            }
            Pattern::Node { test, inputs: patterns } => match place.producer.filter(|node| test(graph, node)) {
                Some(node) => extend_over_inputs(graph, node, patterns, bindings),
                None => Vec::new(),
            },
        }
    }
}

fn extend_over_inputs<'a>(
    graph: &'a TypedGraph,
    node: &TypedNode,
    patterns: &[Pattern],
    bindings: Bindings<'a>,
) -> Vec<Bindings<'a>> {
    let in_order = |inputs: &[Option<VariableId>]| {
        patterns.iter().enumerate().fold(vec![bindings], |so_far, (input, pattern)| {
            let Some(&Some(id)) = inputs.get(input) else { return Vec::new() };
            let place = Place { id, producer: graph.producer(id) };
            so_far.into_iter().flat_map(|bindings| pattern.extend(graph, place, bindings)).collect()
        })
    };
    match (node.arithmetic(), &node.inputs[..]) {
        // The later operand first: fusing into the earlier one would put that node off, and keep its inputs alive.
        (Some(Arithmetic::Add | Arithmetic::Mul), &[a, b]) if a != b => {
            [in_order(&[a.max(b), a.min(b)]), in_order(&[a.min(b), a.max(b)])].concat()
        }
        (_, inputs) => in_order(inputs),
    }
}

/// What the names of a pattern stand for. Indexing by a name that the match has not bound is a bug, and panics.
pub struct Match<'a> {
    /// The node that is to be replaced.
    pub root: &'a TypedNode,
    variables: [Option<VariableId>; MAX_BINDINGS],
    nodes: [Option<TypedNode>; MAX_BINDINGS],
}

impl Match<'_> {
    pub fn output(&self) -> VariableId {
        self.root.outputs[0]
    }

    /// For a name in only one of several choices.
    pub fn has(&self, name: Var) -> bool {
        self.variables[name.0].is_some()
    }

    /// The node whose pattern is bound to `name`.
    pub fn node(&self, name: Var) -> &TypedNode {
        self.nodes[name.0].as_ref().expect("the pattern binds this name to a node")
    }

    pub fn get<T: Operator>(&self, name: Op<T>) -> (&TypedNode, &T) {
        let node = self.node(name.0);
        (node, node.downcast().expect("the pattern checked its type"))
    }
}

impl Index<Var> for Match<'_> {
    type Output = VariableId;

    fn index(&self, name: Var) -> &VariableId {
        self.variables[name.0].as_ref().expect("the pattern binds this name")
    }
}
