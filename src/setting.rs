//! Parsing of the string options that models, tokenizers and pixel converters take.

use std::ops::RangeInclusive;

use crate::error::{Error, Reason, Result, error, list_names};

/// One key and value, as the caller gave them.
pub struct Setting<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

impl Setting<'_> {
    /// The error for an invalid value. `expected` describes the valid ones.
    pub fn refuse(&self, expected: &str) -> Error {
        error!(InvalidOptionValue, "the option {:?} takes {expected}, not {:?}", self.key, self.value)
    }

    /// The error for a key that is none of `keys`.
    pub fn unknown<'k>(&self, keys: impl IntoIterator<Item = &'k str>) -> Error {
        Error::no_such(Reason::UnknownOption, "option", self.key, keys)
    }

    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let found = choices.iter().find(|(name, _)| *name == self.value).map(|&(_, choice)| choice);
        found.ok_or_else(|| self.refuse(&format!("one of {}", list_names(choices.iter().map(|&(name, _)| name)))))
    }

    pub fn flag(&self) -> Result<bool> {
        self.one_of(&[("true", true), ("false", false)])
    }

    /// Parses a number of bytes, where 0 means no limit.
    pub fn byte_limit(&self) -> Result<Option<usize>> {
        let units = [("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("", 1)];
        let with_unit =
            |(suffix, unit)| self.value.strip_suffix::<&str>(suffix)?.parse::<usize>().ok()?.checked_mul(unit);
        let bytes = units.into_iter().find_map(with_unit);
        Ok(Some(bytes.ok_or_else(|| self.refuse("a number of bytes, which may end in K, M or G"))?)
            .filter(|&bytes| bytes > 0))
    }

    /// Parses a number within a range, which `expected` describes.
    pub fn number(&self, range: RangeInclusive<f32>, expected: &str) -> Result<f32> {
        self.value.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| self.refuse(expected))
    }

    /// Parses an integer from 0 to `max`.
    pub fn up_to(&self, max: usize) -> Result<usize> {
        let number = self.value.parse().ok().filter(|&number| number <= max);
        number.ok_or_else(|| self.refuse(&format!("a number from 0 to {max}")))
    }
}
