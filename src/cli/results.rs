//! Writes vectors or scores as they come, as JSON Lines or as one .npy array.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{Result, npy};

/// Room for any count, since the header is written again at the end.
const HEADER_BYTES: usize = 128;

pub struct Results {
    /// `None` for standard output.
    file: Option<PartialFile>,
    is_npy: bool,
    /// That of a vector; `None` for scores.
    width: Option<usize>,
    count: usize,
    /// If only the best scores are wanted: how many, and the best so far.
    top: Option<(usize, Vec<(f32, Value)>)>,
}

/// It takes the place of its file only once it is whole.
struct PartialFile {
    writer: BufWriter<File>,
    partial: PathBuf,
    path: PathBuf,
}

impl Drop for PartialFile {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.partial);
    }
}

impl Results {
    pub fn new(path: Option<&Path>, width: Option<usize>, top: Option<usize>) -> Result<Results> {
        let create = |path: &Path| {
            let partial = path.with_added_extension(format!("{}.part", std::process::id()));
            let file =
                File::create_new(&partial).map_err(|cause| format!("cannot write \"{}\": {cause}", path.display()))?;
            Ok::<_, String>(PartialFile { writer: BufWriter::new(file), partial, path: path.into() })
        };
        let has_extension = |own: &str| path.and_then(Path::extension).is_some_and(|end| end.eq_ignore_ascii_case(own));
        let is_npy = has_extension("npy");
        if path.is_some() && !has_extension("jsonl") && (!is_npy || top.is_some()) {
            return Err("--output must end in .jsonl, or without --top in .npy".into());
        }
        let mut results = Results {
            file: path.map(create).transpose()?,
            is_npy,
            width,
            count: 0,
            top: top.map(|count| (count, Vec::new())),
        };
        results.write_header()?;
        Ok(results)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.as_mut().map_or_else(|| io::stdout().write_all(bytes), |file| file.writer.write_all(bytes))
    }

    fn write_header(&mut self) -> io::Result<()> {
        let Some(file) = self.file.as_mut().filter(|_| self.is_npy) else { return Ok(()) };
        let width = self.width.map(|width| width.to_string()).unwrap_or_default();
        let (header, len) = (
            format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {width})}}", self.count),
            HEADER_BYTES - 10,
        );
        file.writer.rewind()?;
        self.write(&[npy::MAGIC, &[1, 0, len as u8, 0], format!("{header:0$}\n", len - 1).as_bytes()].concat())
    }

    pub fn push(&mut self, mut fields: Map<String, Value>, values: &[f32], truncated: usize) -> Result<()> {
        self.count += 1;
        if self.is_npy {
            return Ok(self.write(bytemuck::cast_slice(values))?);
        }
        // By way of text, so that each has no more digits than float32 has.
        let numbers: Vec<Value> = serde_json::from_str(&serde_json::to_string(values)?)?;
        fields.insert("truncated".into(), truncated.into());
        match self.width {
            Some(_) => fields.insert("embedding".into(), numbers.into()),
            None => fields.insert("score".into(), numbers[0].clone()),
        };
        let Some((count, best)) = &mut self.top else {
            return Ok(self.write(format!("{}\n", Value::Object(fields)).as_bytes())?);
        };
        best.insert(best.partition_point(|(score, _)| *score >= values[0]), (values[0], fields.into()));
        best.truncate(*count);
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.file.as_mut().map_or_else(|| io::stdout().flush(), |file| file.writer.flush())?)
    }

    pub fn finish(mut self) -> Result<()> {
        for (_, record) in self.top.take().unwrap_or_default().1 {
            self.write(format!("{record}\n").as_bytes())?;
        }
        self.write_header()?;
        self.flush()?;
        let Some(PartialFile { partial, path, .. }) = &self.file else { return Ok(()) };
        std::fs::rename(partial, path).map_err(|cause| format!("cannot write \"{}\": {cause}", path.display()).into())
    }
}
