//! Model options, parsed from key-value strings.

use cameo_kernels::host::processors;

use crate::backend::Backend;
use crate::error::Result;
use crate::limits::MAX_THREADS;
use crate::optimize::Precision;
use crate::setting::Setting;
use crate::tensor::Budget;

#[derive(Clone, Debug)]
pub struct Options {
    /// 0 means one for each processor that the process may use.
    threads: usize,
    pub backend: Backend,
    pub device: usize,
    pub memory_limit: Option<usize>,
    pub optimize: bool,
    pub precision: Precision,
    pub flushes_subnormals: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            threads: 0,
            backend: Backend::default(),
            device: 0,
            memory_limit: None,
            optimize: true,
            precision: Precision::F32,
            flushes_subnormals: false,
        }
    }
}

const KEYS: [&str; 7] = ["threads", "backend", "device", "precision", "subnormals", "memory_limit", "optimize"];

impl Options {
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let setting = Setting { key, value };
        match key {
            "threads" => self.threads = setting.up_to(MAX_THREADS)?,
            "backend" => self.backend = Backend::named(value)?,
            "device" => self.device = value.parse().map_err(|_| setting.refuse("the number of a GPU, from 0"))?,
            "precision" => {
                self.precision =
                    setting.one_of(&[("f32", Precision::F32), ("bf16", Precision::Bf16), ("int8", Precision::Int8)])?
            }
            "subnormals" => self.flushes_subnormals = setting.one_of(&[("auto", false), ("flush", true)])?,
            "memory_limit" => self.memory_limit = setting.byte_limit()?,
            "optimize" => self.optimize = setting.flag()?,
            _ => return Err(setting.unknown(KEYS)),
        }
        Ok(())
    }

    pub fn budget(&self) -> Budget {
        self.memory_limit.map_or_else(Budget::default, Budget::limited_to)
    }

    pub fn threads(&self) -> usize {
        match self.threads {
            0 => processors().min(MAX_THREADS),
            count => count,
        }
    }
}
