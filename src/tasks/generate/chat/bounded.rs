//! Renders a template that is not trusted.
//!
//! `minijinja`'s fuel counts instructions and the bytes that they make. But a few instructions can build a list that holds
//! itself many times over, or is nested too deeply to drop, and one more would then never end. So each value is checked
//! when it is made.

use std::collections::BTreeMap;
use std::time::Instant;

use minijinja::machinery::{Instruction, Instructions, eval, get_compiled_template, make_string_output};
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, Value};

use crate::limits::{MAX_TEMPLATE_DEPTH, TEMPLATE_TIME};

/// The filters that are added. No template can spell their names.
const CHECK_MADE: &str = "<made>";
const CHECK_STORED: &str = "<stored>";
/// What each item counts as, besides its bytes.
const ITEM_BYTES: usize = 32;

/// A value may be as large as `fuel` would let the output be.
pub fn render(mut environment: Environment, name: &str, variables: Value, fuel: u64) -> Result<String, Error> {
    let (deadline, max_bytes) = (Instant::now() + TEMPLATE_TIME, 16 * fuel as usize);
    for (name, depth) in [(CHECK_MADE, 0), (CHECK_STORED, 1)] {
        environment.add_filter(name, move |value: &Value| match Instant::now() < deadline {
            true => measure(value, depth, &mut { max_bytes }).map(|()| eager(value)),
            false => Err(ErrorKind::OutOfFuel.into()),
        });
    }
    environment.set_fuel(Some(fuel));
    let (template, mut text) = (environment.get_template(name)?, String::new());
    let (instructions, blocks) = (with_checks(&get_compiled_template(&template).instructions)?, BTreeMap::new());
    eval(&environment, &instructions, variables, &blocks, &mut make_string_output(&mut text), AutoEscape::None)?;
    Ok(text)
}

/// Each instruction that needs a check moves to the end, and a jump takes its place. So no other jump changes.
fn with_checks<'a>(original: &Instructions<'a>) -> Result<Instructions<'a>, Error> {
    use Instruction::*;
    let (mut checked, check) =
        (Instructions::new(original.name(), original.source()), |name| ApplyFilter(name, Some(1), !0));
    let (all, mut moved) = (Vec::from_iter((0..).map_while(|at| Some((at, original.get(at)?.clone())))), Vec::new());
    for (at, instruction) in all.iter().cloned() {
        let steps = match instruction {
            BuildMap(_)
            | BuildList(_)
            | BuildTuple(_)
            | Add
            | Mul
            | Rem
            | Slice
            | StringConcat
            | ApplyFilter(..)
            | CallFunction(..)
            | CallMethod(..)
            | CallObject(_)
            | PerformTest(..)
            | Eq
            | Ne
            | Gt
            | Gte
            | Lt
            | Lte
            | In
            | CompareAndPreserve(_)
            | GetItem => {
                vec![instruction.clone(), check(CHECK_MADE)]
            }
            SetAttr(_) => vec![Swap, check(CHECK_STORED), Swap, instruction.clone()],
            // What these run would have no checks.
            CallBlock(_) | LoadBlocks | Include(_) => {
                return Err(Error::new(ErrorKind::InvalidOperation, "it may not use blocks or other templates"));
            }
            _ => Vec::new(),
        };
        let line = original.get_line(at).unwrap_or(0) as u16;
        checked.add_with_line(
            if steps.is_empty() { instruction } else { Jump((all.len() + 1 + moved.len()) as u32) },
            line,
        );
        let back = (!steps.is_empty()).then_some(Jump(at + 1));
        moved.extend(steps.into_iter().chain(back).map(|step| (step, line)));
    }
    checked.add(Jump(u32::MAX));
    moved.into_iter().for_each(|(step, line)| _ = checked.add_with_line(step, line));
    Ok(checked)
}

fn has_type(value: &Value, name: &str) -> bool {
    value.as_object().is_some_and(|object| object.type_name().ends_with(name))
}

/// Takes the value's size, with every copy of a shared part, from `left`.
fn measure(value: &Value, depth: usize, left: &mut usize) -> Result<(), Error> {
    // A namespace can change, and so could come to hold itself.
    if depth > MAX_TEMPLATE_DEPTH || (depth > 0 && has_type(value, "Namespace")) {
        return Err(Error::new(ErrorKind::InvalidOperation, "a value is nested too deeply, or holds a namespace"));
    }
    *left = left.checked_sub(ITEM_BYTES + value.as_str().map_or(0, str::len)).ok_or(ErrorKind::OutOfFuel)?;
    let is_map = value.kind() == ValueKind::Map;
    for item in value.as_object().and_then(|object| object.try_iter()).into_iter().flatten() {
        measure(&item, depth + 1, left)?;
        if is_map {
            measure(&value.get_item(&item)?, depth + 1, left)?;
        }
    }
    Ok(())
}

/// Slices, sums and the results of filters may be views of other values, which would pile up unseen.
fn eager(value: &Value) -> Value {
    let object = value.as_object();
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable if !has_type(value, "Tuple") => {
            object.and_then(|list| list.try_iter()).into_iter().flatten().collect()
        }
        ValueKind::Map if has_type(value, "MergeDict") => {
            Value::from_pairs(object.and_then(|map| map.try_iter_pairs()).into_iter().flatten())
        }
        _ => value.clone(),
    }
}
