//! What is known of a model's input or output before a run.

use std::fmt;
use std::ops::Deref;

use super::NameOrder;
use crate::tensor::Type;

/// An input or an output of a model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// Its type; `None` where the model states none, or one that Cameo lacks.
    pub ty: Option<Type>,
    /// Whether it may be an empty optional.
    pub optional: bool,
    /// Its dims, with `None` for one that varies; `None` where the rank does.
    pub dims: Option<Vec<Option<usize>>>,
    /// The model's names for its dims, which may be empty or fewer than they.
    pub dim_names: Vec<String>,
}

impl Port {
    /// Its dims, if all are fixed.
    pub fn fixed_dims(&self) -> Option<Vec<usize>> {
        self.dims.as_ref()?.iter().copied().collect()
    }

    /// Whether a tensor of these dims fits it.
    pub(crate) fn admits(&self, dims: &[usize]) -> bool {
        let fits = |(own, dim): (&Option<usize>, &usize)| own.is_none_or(|own| own == *dim);
        self.dims.as_ref().is_none_or(|own| own.len() == dims.len() && own.iter().zip(dims).all(fits))
    }
}

/// Ports in their order, which are quick to find by name however many they are.
#[derive(Clone, Debug, Default)]
pub struct PortList {
    ports: Vec<Port>,
    order: NameOrder,
}

impl PortList {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.order.position(&self.ports, |port| &port.name, name)
    }

    pub fn named(&self, name: &str) -> Option<&Port> {
        self.position(name).map(|position| &self.ports[position])
    }
}

impl From<Vec<Port>> for PortList {
    fn from(ports: Vec<Port>) -> Self {
        PortList { order: NameOrder::new(&ports, |port| &port.name), ports }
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

/// Its type and dims, as in `float32[batch, 3, ?, ?]`.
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
