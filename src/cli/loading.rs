//! What the commands that take a model's folder share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Result;
use super::setting::Setting;

#[derive(clap::Args)]
pub struct Loading {
    /// The model's folder, or an ONNX file in it
    folder: PathBuf,
    /// The threads to use; 0 is all
    #[arg(long, value_name = "N", default_value_t = 0)]
    threads: usize,
    /// One of the library's options, such as precision=int8; may be repeated
    #[arg(long = "option", value_name = "KEY=VALUE")]
    options: Vec<Setting>,
}

impl Loading {
    pub fn settings(&self) -> impl Iterator<Item = Setting> {
        [Setting { key: "threads".into(), value: self.threads.to_string() }].into_iter().chain(self.options.clone())
    }

    /// On a terminal, it shows how long `load` has taken.
    pub fn load<T>(&self, load: impl FnOnce(&Path) -> crate::Result<T>) -> Result<T> {
        let style = ProgressStyle::with_template("{spinner} Loading {msg} ({elapsed})")?;
        let spinner = ProgressBar::new_spinner().with_style(style).with_message(self.folder.display().to_string());
        spinner.enable_steady_tick(Duration::from_millis(100));
        let loaded = load(&self.folder);
        spinner.finish_and_clear();
        Ok(loaded?)
    }
}
