//! Stands in for `chat` in a build without that feature, and refuses what needs it.

use serde_json::Value;

use super::request::{Grammar, Request};
use crate::error::{Result, bail};
use crate::tasks::folder::Folder;
use crate::text::Tokenizer;

pub struct Chat;

pub enum Constraint {}

impl Chat {
    pub fn new(_: &Folder, _: Option<&str>) -> Chat {
        Chat
    }

    pub fn encode(&self, _: &Tokenizer, _: &[Value], _: &Request) -> Result<Vec<u32>> {
        bail!(Unsupported, "this build lacks chat templates, which CMake's CAMEO_CHAT adds")
    }

    pub fn constraint(&self, _: &Tokenizer, _: (usize, &[u32]), _: &Grammar) -> Result<Constraint> {
        bail!(Unsupported, "this build lacks structured output, which CMake's CAMEO_CHAT adds")
    }
}

impl Constraint {
    pub fn mask(&mut self, _: &mut [f32]) -> Result<()> {
        match *self {}
    }

    pub fn accept(&mut self, _: u32) -> Result<Vec<u32>> {
        match *self {}
    }

    pub fn is_complete(&self) -> bool {
        match *self {}
    }
}
