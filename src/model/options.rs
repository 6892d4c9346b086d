//! The options of a model, which callers give as text.

use std::num::NonZero;

use crate::backend::Backend;
use crate::error::{Error, Reason, Result, error, list_names};
use crate::limits::MOST_THREADS;

#[derive(Clone, Debug)]
pub struct Options {
    /// 0 is as many as the process may use.
    threads: usize,
    pub backend: Backend,
    pub memory_limit: Option<usize>,
    pub optimize: bool,
    pub bf16: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options { threads: 0, backend: Backend::default(), memory_limit: None, optimize: true, bf16: false }
    }
}

const KEYS: [&str; 5] = ["threads", "backend", "precision", "memory_limit", "optimize"];

impl Options {
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let refuse = |expected: &str| error!(InvalidOptionValue, "the option {key:?} takes {expected}, not {value:?}");
        let one_of = |names: &mut dyn Iterator<Item = &str>| refuse(&format!("one of {}", list_names(names)));
        match key {
            "threads" => {
                let count = value.parse().ok().filter(|&count| count <= MOST_THREADS);
                self.threads = count.ok_or_else(|| refuse(&format!("a number from 0 to {MOST_THREADS}")))?;
            }
            "backend" => {
                let found = Backend::NAMES.iter().find(|(name, _)| *name == value);
                self.backend = found.ok_or_else(|| one_of(&mut Backend::NAMES.iter().map(|(name, _)| *name)))?.1;
            }
            "precision" if matches!(value, "f32" | "bf16") => self.bf16 = value == "bf16",
            "precision" => return Err(refuse("\"f32\" or \"bf16\"")),
            "memory_limit" => {
                let bytes =
                    parse_bytes(value).ok_or_else(|| refuse("a number of bytes, which may end in K, M or G"))?;
                self.memory_limit = (bytes > 0).then_some(bytes);
            }
            "optimize" => self.optimize = value.parse().map_err(|_| refuse("\"true\" or \"false\""))?,
            _ => return Err(Error::no_such(Reason::UnknownOption, "option", key, KEYS)),
        }
        Ok(())
    }

    pub fn threads(&self) -> usize {
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS),
            count => count,
        }
    }
}

fn parse_bytes(text: &str) -> Option<usize> {
    let units = [("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30)];
    let (digits, unit) =
        units.into_iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit))).unwrap_or((text, 1));
    digits.parse::<usize>().ok()?.checked_mul(unit)
}
