//! Ports: the name, type and dims of a model's input or output, as known before a run.

use std::fmt;
use std::ops::Deref;

use super::NameIndex;
use crate::tensor::Type;

/// An input or an output of a model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// The variable's name.
    pub name: String,
    /// The type; `None` if the model declares none, or one that Cameo does not support.
    pub ty: Option<Type>,
    /// Whether the value may be an empty optional.
    pub optional: bool,
    /// The dims, with `None` for each dynamic dim; `None` if the rank is unknown.
    pub dims: Option<Vec<Option<usize>>>,
    /// Likewise, the dims that the model declares for each tensor of a sequence. They are not enforced.
    pub item_dims: Option<Vec<Option<usize>>>,
    /// The model's symbolic names for either dims. A name may be empty, and there may be fewer names than dims.
    pub dim_names: Vec<String>,
}

impl Port {
    /// The dims, if all are fixed.
    pub fn fixed_dims(&self) -> Option<Vec<usize>> {
        self.dims.as_ref()?.iter().copied().collect()
    }

    /// Whether a tensor with these dims fits the port.
    pub(crate) fn admits(&self, dims: &[usize]) -> bool {
        let fits = |(own, dim): (&Option<usize>, &usize)| own.is_none_or(|own| own == *dim);
        self.dims.as_ref().is_none_or(|own| own.len() == dims.len() && own.iter().zip(dims).all(fits))
    }
}

/// An ordered list of ports, with fast lookup by name.
#[derive(Clone, Debug, Default)]
pub struct PortList {
    ports: Vec<Port>,
    index: NameIndex,
}

impl PortList {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.index.position(&self.ports, |port| &port.name, name)
    }

    pub fn named(&self, name: &str) -> Option<&Port> {
        self.position(name).map(|position| &self.ports[position])
    }
}

impl From<Vec<Port>> for PortList {
    fn from(ports: Vec<Port>) -> Self {
        PortList { index: NameIndex::new(&ports, |port| &port.name), ports }
    }
}

impl Deref for PortList {
    type Target = [Port];

    fn deref(&self) -> &[Port] {
        &self.ports
    }
}

impl<'a> IntoIterator for &'a PortList {
    type Item = &'a Port;
    type IntoIter = std::slice::Iter<'a, Port>;

    fn into_iter(self) -> Self::IntoIter {
        self.ports.iter()
    }
}

/// Shows the type and dims, as in `float32[batch, 3, ?, ?]`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.optional {
            f.write_str("optional ")?;
        }
        match self.ty {
            Some(ty) => write!(f, "{ty}")?,
            None => f.write_str("unknown")?,
        }
        let Some(dims) = &self.dims else { return Ok(()) };
        let show = |(axis, dim): (usize, &Option<usize>)| match (dim, self.dim_names.get(axis)) {
            (Some(dim), _) => dim.to_string(),
            (None, Some(name)) if !name.is_empty() => name.clone(),
            _ => "?".into(),
        };
        write!(f, "[{}]", dims.iter().enumerate().map(show).collect::<Vec<_>>().join(", "))
    }
}
