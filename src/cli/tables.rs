//! Reads inputs that are written as text: JSON and CSV. Such a file has no types, so its port's are taken.

use serde_json::Value;

use super::{Result, remark};
use crate::tensor::Types;
use crate::{DType, Port, Tensor, Text};

/// Elements as text, in row-major order.
pub struct Cells {
    dims: Vec<usize>,
    texts: Vec<String>,
    /// For CSV, the line of each row.
    lines: Vec<u64>,
}

/// The values of a file. Each has a name if the file gives one.
pub type Entries = Vec<(Option<String>, Cells)>;

fn text_of(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).map_err(|cause| format!("it is not UTF-8 ({cause}); save the file as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

/// Nested lists, or an object that has such for each name.
pub fn json(bytes: &[u8]) -> Result<Entries> {
    match serde_json::from_str(text_of(bytes)?).map_err(|cause| format!("it is not JSON: {cause}"))? {
        Value::Object(object) => object.into_iter().map(|(name, value)| Ok((Some(name), nested(&value)?))).collect(),
        value => Ok(vec![(None, nested(&value)?)]),
    }
}

fn nested(value: &Value) -> Result<Cells> {
    let (mut dims, mut level) = (Vec::new(), vec![value]);
    while let Some(Value::Array(first)) = level.first() {
        let rows: Option<Vec<_>> =
            level.iter().map(|row| row.as_array().filter(|row| row.len() == first.len())).collect();
        dims.push(first.len());
        level = rows.ok_or("its lists differ in length or in depth")?.into_iter().flatten().collect();
    }
    let text = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Null => Ok(String::new()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err("its lists must be of one depth, and hold numbers, strings or booleans"),
    };
    Ok(Cells { dims, texts: level.into_iter().map(text).collect::<std::result::Result<_, _>>()?, lines: Vec::new() })
}

/// The rows that have values, which are of one length.
fn records(text: &str, ports: &[Port]) -> Result<Vec<csv::StringRecord>> {
    let takes_text = ports.iter().any(|port| port.ty == Some(DType::String.into()));
    let last_line = text.trim_end().rsplit(['\n', '\r']).next().filter(|_| !takes_text).unwrap_or_default();
    // Semicolons come first, since the numbers between them may have commas.
    let delimiter = b";,\t".iter().copied().find(|byte| last_line.as_bytes().contains(byte)).unwrap_or(b',');
    let reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let mut rows: Vec<csv::StringRecord> = Vec::new();
    for row in reader.into_records() {
        let row = row?;
        let (line, width) = (row.position().map_or(0, csv::Position::line), rows.first().unwrap_or(&row).len());
        if width > 1 && row.iter().all(|cell| cell.trim().is_empty()) {
            remark(format_args!("line {line} of the CSV file has no values, and is skipped"));
        } else if row.len() == width {
            rows.push(row);
        } else {
            return Err(format!("line {line} has {} cells, and the first has {width}", row.len()).into());
        }
    }
    Ok(rows)
}

/// A matrix; or a column for each port, if the header names them. `port` is the one that gets a matrix.
pub fn csv(bytes: &[u8], port: Option<&Port>, ports: &[Port]) -> Result<Entries> {
    let text = text_of(bytes)?;
    let mut rows = records(text, ports)?;
    let first = rows.first().cloned().ok_or("it is empty")?;
    let is_port = |name: &str| ports.iter().any(|port| port.name == name.trim());
    let is_word = |cell: &str| !cell.trim().is_empty() && number(cell).is_none();
    // pandas writes the index as a first column without a name.
    let is_pandas = first.len() > 1 && first[0].is_empty();
    let has_default_names =
        is_pandas && first.iter().skip(1).zip(0..).all(|(cell, index): (_, u64)| cell == index.to_string());
    let takes_text = port.is_some_and(|port| port.ty == Some(DType::String.into()));
    let names_ports = first.iter().any(is_port);
    let has_header = names_ports
        || has_default_names
        || !takes_text && rows.len() > 1 && first.iter().skip(usize::from(is_pandas)).all(is_word);
    if has_header {
        rows.remove(0);
    }
    let cells = |columns: std::ops::Range<usize>| Cells {
        dims: vec![rows.len(), columns.len()],
        texts: rows.iter().flat_map(|row| columns.clone().map(|column| row[column].to_string())).collect(),
        lines: rows.iter().filter_map(|row| Some(row.position()?.line())).collect(),
    };
    if names_ports {
        let named = first.iter().enumerate().filter(|(_, name)| is_port(name));
        return Ok(named.map(|(column, name)| (Some(name.trim().into()), cells(column..column + 1))).collect());
    }
    if has_header {
        remark(format_args!("the first line of the CSV file is taken as a header"));
    }
    Ok(vec![(None, cells(usize::from(has_header && is_pandas)..first.len()))])
}

fn number(text: &str) -> Option<f64> {
    match &*text.trim().to_ascii_lowercase() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        text => text.parse().ok(),
    }
}

fn integer(text: &str) -> Option<i128> {
    text.trim().parse().ok().or_else(|| number(text).filter(|value| value.fract() == 0.0).map(|value| value as i128))
}

impl Cells {
    pub fn into_tensor(self, port: &Port) -> Result<Tensor> {
        let (dtype, dims) = (port.ty.map_or(DType::F32, |ty| ty.dtype), self.dims_for(port));
        if dtype == DType::String {
            return Ok(Tensor::from_slice(&dims, &Vec::from_iter(self.texts.iter().map(|text| Text::from(&**text))))?);
        }
        if !Types::INTEGERS.and(Types::BOOL).has(dtype) {
            // As pandas writes a missing value.
            let values = self.parse(dtype, |text| if text.is_empty() { Some(f64::NAN) } else { number(text) })?;
            return narrowed(&Tensor::from_slice(&dims, &values)?, dtype);
        }
        let range = match dtype {
            DType::Bool => 0..2,
            _ if dtype.name().starts_with('u') => 0..1 << dtype.bits(),
            _ => -1 << (dtype.bits() - 1)..1 << (dtype.bits() - 1),
        };
        let values =
            self.parse(dtype, |text| integer(text).filter(|value| range.contains(value)).map(|value| value as i64))?;
        Ok(Tensor::from_slice(&dims, &values)?.cast(dtype)?)
    }

    fn parse<T>(&self, dtype: DType, read: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let place = |index: usize| match self.lines.get(index / self.dims.last().unwrap_or(&1)) {
            Some(line) => format!("line {line}"),
            None => format!("element {index}"),
        };
        let value = |(index, text): (usize, &String)| {
            read(text).ok_or_else(|| format!("{}: {text:?} is not a value of {dtype}", place(index)).into())
        };
        self.texts.iter().enumerate().map(value).collect()
    }

    /// CSV has only matrices. A row may stand for an item of any dims, and a row or a column for a list.
    fn dims_for(&self, port: &Port) -> Vec<usize> {
        let (&[rows, columns], Some(dims)) = (&self.dims[..], port.dims.as_ref().filter(|_| !self.lines.is_empty()))
        else {
            return self.dims.clone();
        };
        let item: Option<Vec<usize>> = dims.iter().skip(1).copied().collect();
        match item {
            _ if dims.is_empty() && rows * columns == 1 => Vec::new(),
            _ if dims.len() == 1 && rows.min(columns) == 1 => vec![rows * columns],
            Some(item) if item.iter().fold(1, |count, &dim| dim.saturating_mul(count)) == columns => {
                [vec![rows], item].concat()
            }
            _ => self.dims.clone(),
        }
    }
}

/// Rounds float64 to another type, unless a value is too large for that.
pub fn narrowed(wide: &Tensor, dtype: DType) -> Result<Tensor> {
    let narrow = wide.cast(dtype)?;
    let back = narrow.cast(DType::F64)?;
    let mut pairs = wide.as_slice::<f64>()?.iter().zip(back.as_slice::<f64>()?);
    match pairs.find(|(before, after)| before.is_finite() && !after.is_finite()) {
        Some((value, _)) => Err(format!("{value:e} is too large for {dtype}").into()),
        None => Ok(narrow),
    }
}
