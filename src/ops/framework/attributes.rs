//! Typed access to a node's attributes.

use std::cell::RefCell;
use std::fmt::Display;
use std::sync::Arc;

use crate::error::{Result, bail, ensure, error};
use crate::graph::{Attribute, Attributes, Constant, Subgraph};
use crate::tensor::{Budget, DType, Tensor, Text, Type};

/// Reads a node's attributes and records which ones were read. An attribute that the operator never reads makes the
/// node unsupported, so none is ignored by accident.
pub struct AttributeReader<'a> {
    pub op_type: &'a str,
    pub opset: i64,
    /// The number of outputs that the node has.
    pub outputs: usize,
    attributes: &'a Attributes,
    read: RefCell<Vec<bool>>,
}

/// A float attribute that is compared bit for bit, since 0.0 and -0.0 can give different results.
#[derive(Clone, Copy)]
pub struct BitExact(pub f32);

impl PartialEq for BitExact {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

/// A type that attributes can be read as.
pub trait FromAttribute: Sized {
    /// Describes the expected kind of attribute in error messages.
    const KIND: &'static str;

    fn from_attribute(attribute: &Attribute) -> Option<Self>;
}

macro_rules! conversions {
    ($($type:ty, $kind:literal, $pattern:pat => $value:expr;)*) => {$(
        impl FromAttribute for $type {
            const KIND: &'static str = $kind;

            fn from_attribute(attribute: &Attribute) -> Option<Self> {
                if let $pattern = attribute { $value } else { None }
            }
        }
    )*};
}

conversions! {
    i64, "an integer", Attribute::Int(value) => Some(*value);
    usize, "an integer that is not negative", Attribute::Int(value) => usize::try_from(*value).ok();
    bool, "an integer", Attribute::Int(value) => Some(*value != 0);
    DType, "the number of an element type", Attribute::Int(value) => DType::from_number(*value).ok();
    f32, "a float", Attribute::Float(value) => Some(*value);
    Text, "a string", Attribute::Text(text) => Some(text.clone());
    String, "a string", Attribute::Text(text) => Some(text.to_string_lossy().into_owned());
    Arc<[i64]>, "a list of integers", Attribute::Ints(values) => Some(values.clone());
    Vec<i64>, "a list of integers", Attribute::Ints(values) => Some(values.to_vec());
    Vec<f32>, "a list of floats", Attribute::Floats(values) => Some(values.to_vec());
    Vec<Text>, "a list of strings", Attribute::Texts(texts) => Some(texts.to_vec());
    Constant, "a tensor", Attribute::Tensor(constant) => Some(constant.clone());
    Subgraph, "a graph", Attribute::Graph(subgraph) => Some(subgraph.clone());
    Type, "a type", Attribute::Type(ty) => Some(*ty);
}

impl<'a> AttributeReader<'a> {
    pub fn new(op_type: &'a str, opset: i64, attributes: &'a Attributes, outputs: usize) -> Self {
        AttributeReader {
            op_type,
            opset,
            outputs,
            attributes,
            read: RefCell::new(vec![false; attributes.iter().len()]),
        }
    }

    /// Returns the attribute without converting it, and marks it as read.
    pub fn raw(&self, name: &str) -> Option<&'a Attribute> {
        self.read.borrow_mut()[self.attributes.position(name)?] = true;
        self.attributes.get(name)
    }

    pub fn get<T: FromAttribute>(&self, name: &str) -> Result<Option<T>> {
        let convert = |attribute: &Attribute| {
            let found = if let Attribute::Int(value) = attribute { value.to_string() } else { attribute.kind().into() };
            T::from_attribute(attribute)
                .ok_or_else(|| error!(InvalidModel, "the attribute {name:?} must be {}, not {found}", T::KIND))
        };
        self.raw(name).map(convert).transpose()
    }

    pub fn get_or<T: FromAttribute>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub fn required<T: FromAttribute>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| error!(InvalidModel, "the attribute {name:?} is missing"))
    }

    /// Reads an element type. Returns `None` if the attribute is absent or 0, which is ONNX's `UNDEFINED`.
    pub fn dtype(&self, name: &str) -> Result<Option<DType>> {
        if self.get_or(name, 0i64)? == 0 { Ok(None) } else { self.get(name) }
    }

    /// Fails if any of these attributes is set to a value other than `default`.
    pub fn check_default<T: FromAttribute + Copy + PartialEq + Display>(
        &self,
        names: &[&str],
        default: T,
    ) -> Result<()> {
        for name in names {
            let is_default = self.get_or(name, default)? == default;
            ensure!(is_default, Unsupported, "the attribute {name:?} is supported only as {default}");
        }
        Ok(())
    }

    /// Reads a list attribute. An absent one is an empty list.
    pub fn list<T>(&self, name: &str) -> Result<Vec<T>>
    where
        Vec<T>: FromAttribute,
    {
        self.get_or(name, Vec::new())
    }

    /// Reads a count in `1..=i32::MAX`, which is small enough to multiply by a size. It is required if `default` is
    /// `None`.
    pub fn positive(&self, name: &str, default: Option<usize>) -> Result<usize> {
        let value = default.map_or_else(|| self.required(name), |default| self.get_or(name, default))?;
        ensure!((1..=i32::MAX as usize).contains(&value), InvalidModel, "the attribute {name:?} cannot be {value}");
        Ok(value)
    }

    pub fn tensor(&self, name: &str) -> Result<Option<Tensor>> {
        self.get::<Constant>(name)?.map(|constant| constant.load(&Budget::default())).transpose()
    }

    /// Maps a string attribute to one of `choices`, ignoring case. The first choice is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(text) = self.get::<String>(name)?.filter(|text| !text.is_empty()) else { return Ok(choices[0].1) };
        let found = choices.iter().find(|(choice, _)| choice.eq_ignore_ascii_case(&text));
        let names = || crate::error::list_names(choices.iter().map(|&(choice, _)| choice));
        found
            .map(|&(_, value)| value)
            .ok_or_else(|| error!(Unsupported, "the attribute {name:?} is {text:?}; supported are: {}", names()))
    }

    /// Accepts attributes that have no effect on the result.
    pub fn ignore(&self, names: &[&str]) {
        names.iter().for_each(|name| _ = self.raw(name));
    }

    /// Marks all remaining attributes as read and returns them, so that a decomposition can forward them to another
    /// node.
    pub fn take_unread(&self) -> Attributes {
        let unread: Vec<_> = self.unread().collect();
        self.read.borrow_mut().fill(true);
        unread.into_iter().fold(Attributes::default(), |rest, (name, value)| rest.with(name, value.clone()))
    }

    fn unread(&self) -> impl Iterator<Item = (&'a str, &'a Attribute)> {
        let read = self.read.borrow().clone();
        self.attributes.iter().zip(read).filter(|&(_, read)| !read).map(|(attribute, _)| attribute)
    }

    /// Fails if an attribute was never read. The obsolete `consumed_inputs` is exempt.
    pub fn check_all_read(&self) -> Result<()> {
        match self.unread().find(|(name, _)| *name != "consumed_inputs") {
            Some((name, _)) => bail!(Unsupported, "the attribute {name:?} is not supported"),
            None => Ok(()),
        }
    }
}
