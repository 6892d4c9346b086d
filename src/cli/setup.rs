//! The arguments that `run` and `bench` share, and the model that is built from them.

use std::path::PathBuf;

use crate::{Model, ModelBuilder, ModelData, Port, ProfileTableBuilder};

use super::inputs::{Given, Reader};
use super::pictures::Pictures;
use super::setting::Setting;
use super::texts::Texts;
use super::{Result, folder};
use crate::tasks::Folder;

#[derive(clap::Args)]
pub struct Setup {
    /// The ONNX file, or a model's folder
    model: PathBuf,
    /// Inputs, as .npy, .pb, .json, .csv, PNG, JPEG, PGM or PPM files; without NAME=, a file is matched by the name
    /// stored in it, or by position. Pictures that follow each other are a batch
    #[arg(value_name = "[NAME=]FILE")]
    inputs: Vec<PathBuf>,
    /// A variable to compute instead of the declared outputs; may be repeated
    #[arg(long = "output", value_name = "NAME")]
    outputs: Vec<String>,
    /// The threads to use; 0 is all
    #[arg(long, value_name = "N", default_value_t = 0)]
    threads: usize,
    /// An option of the model, such as backend=tract or memory_limit=1G; may be repeated
    #[arg(long = "option", value_name = "KEY=VALUE")]
    options: Vec<Setting>,
    #[command(flatten)]
    pictures: Pictures,
    #[command(flatten)]
    texts: Texts,
}

impl Setup {
    pub fn open(&self) -> Result<ModelData> {
        Ok(ModelData::open(folder::model_in(&self.model)?)?)
    }

    /// The size of a decoder's heads, if its folder says.
    pub fn head_size(&self) -> Option<usize> {
        Folder::open(&self.model).and_then(|folder| folder.head_size()).ok()?
    }

    pub fn read_inputs(&self, data: &ModelData) -> Result<Given> {
        let inputs = self.texts.inputs_for(data.inputs())?;
        let is_unset = |port: &&Port| inputs.iter().all(|(name, _)| *name != port.name);
        let unset: Vec<_> = data.inputs().iter().filter(is_unset).cloned().collect();
        // A file named for an input that `--text` also fills is set later, so the file wins.
        let mut given = Reader::read(&self.inputs, &unset, "input", &self.pictures)?;
        given.tensors.splice(..0, inputs);
        Ok(given)
    }

    pub fn build(&self, data: &ModelData) -> Result<Model> {
        Ok(self.builder(data)?.build(data)?)
    }

    /// The same model with `precision=f32`, if the options ask for another precision.
    pub fn build_unrounded(&self, data: &ModelData) -> Result<Option<Model>> {
        if self.options.iter().rfind(|setting| setting.key == "precision").is_none_or(|setting| setting.value == "f32")
        {
            return Ok(None);
        }
        let mut builder = self.builder(data)?;
        builder.set_option("precision", "f32")?;
        Ok(Some(builder.build(data)?))
    }

    fn builder(&self, data: &ModelData) -> Result<ModelBuilder> {
        let mut profiles = ProfileTableBuilder::default();
        for name in &self.outputs {
            profiles.add_output_name(name)?;
        }
        let mut builder = ModelBuilder::new(&profiles.build(data)?);
        builder.set_option("threads", &self.threads.to_string())?;
        for Setting { key, value } in &self.options {
            builder.set_option(key, value)?;
        }
        Ok(builder)
    }
}
