//! Typed access to JSON values, with error messages that name the field.

use serde_json::Value;

use crate::error::{Error, Result, error, list_names};

/// A JSON value and its key. A missing field has the value null.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub value: &'a Value,
    pub name: &'a str,
}

impl<'a> Field<'a> {
    pub fn get(self, name: &'a str) -> Field<'a> {
        Field { value: &self.value[name], name }
    }

    pub fn present(self) -> Option<Self> {
        (!self.value.is_null()).then_some(self)
    }

    /// Reads the field with `read`, or returns `None` if it is missing.
    pub fn optional<T>(self, read: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        self.present().map(read).transpose()
    }

    pub fn invalid(self, expected: &str) -> Error {
        let found = match self.value {
            Value::Null => "nothing".into(),
            Value::Array(items) => format!("a list of {}", items.len()),
            Value::Object(_) => "an object".into(),
            other => other.to_string().chars().take(60).collect::<String>(),
        };
        error!(InvalidTokenizer, "{:?} has {found} where {expected} belongs", self.name)
    }

    pub fn text(self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.invalid("a string"))
    }

    pub fn char(self) -> Result<char> {
        self.text()?.parse().map_err(|_| self.invalid("one character"))
    }

    pub fn flag(self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.invalid("true or false"))
    }

    pub fn flag_or(self, default: bool) -> Result<bool> {
        self.present().map_or(Ok(default), Field::flag)
    }

    pub fn float(self) -> Result<f64> {
        self.value.as_f64().ok_or_else(|| self.invalid("a number"))
    }

    pub fn count(self) -> Result<usize> {
        self.value.as_u64().and_then(|count| count.try_into().ok()).ok_or_else(|| self.invalid("a whole number"))
    }

    pub fn id(self) -> Result<u32> {
        let id = self.value.as_u64().filter(|&id| id <= i32::MAX as u64);
        id.map(|id| id as u32).ok_or_else(|| self.invalid("an id"))
    }

    pub fn items(self) -> Result<impl Iterator<Item = Field<'a>>> {
        let items = self.value.as_array().ok_or_else(|| self.invalid("a list"))?;
        Ok(items.iter().map(move |value| Field { value, ..self }))
    }

    pub fn pair(self) -> Result<[Field<'a>; 2]> {
        match self.value.as_array().map(Vec::as_slice) {
            Some([first, second]) => Ok([first, second].map(|value| Field { value, ..self })),
            _ => Err(self.invalid("a list of 2")),
        }
    }

    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let found = choices.iter().find(|(name, _)| self.value == name).map(|&(_, choice)| choice);
        found.ok_or_else(|| self.invalid(&format!("one of {}", list_names(choices.iter().map(|&(name, _)| name)))))
    }
}
