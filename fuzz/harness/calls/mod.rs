//! Sequences of calls of the C API, in any order and with any arguments.
//!
//! An input has a line for each call: the function's name without `cameo_`, and a word for each
//! argument but lengths, callbacks and out parameters. A handle is the number of newer ones of its
//! kind, a list has commas, and memory is an offset and a size. `-` is empty, and `null` is NULL.

mod arguments;
mod header;
mod session;

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use super::{Chance, Target};
use header::{FUNCTIONS, Function, Parameter, Role};
use session::Session;

/// See the module.
pub static TARGET: Target = Target { name: "calls", bytewise_percent: 0, check, mutate, seeds: OnceLock::new() };

const MAX_LINES: usize = 100;

/// The words of the seeds, by the name of their parameter.
static WORDS: LazyLock<BTreeMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let mut known: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for mut words in TARGET.seeds().iter().flat_map(|seed| lines(seed)).map(str::split_whitespace) {
        let function = words.next().and_then(header::find).expect("a seed's line starts with a function");
        worded(function).zip(words).for_each(|(parameter, word)| known.entry(parameter.name).or_default().push(word));
    }
    known
});

/// Seeds whose calls fail would reach little.
pub fn expect_the_seeds_to_succeed() {
    for seed in TARGET.seeds() {
        assert_eq!(Session::play(str::from_utf8(seed).unwrap()), [""; 0]);
    }
}

/// The first call sets the library up.
pub fn make_any_call() {
    // SAFETY: it takes one pointer, which may be NULL; and then the error that it gave for that.
    unsafe { session::invoke("delete_error", session::invoke("run_options_cancel", 0)) };
}

fn check(input: &[u8]) {
    Session::play(&String::from_utf8_lossy(input));
}

fn lines(script: &[u8]) -> impl Iterator<Item = &str> {
    str::from_utf8(script).unwrap_or_default().lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn worded(function: &Function) -> impl Iterator<Item = &Parameter> {
    function.parameters.iter().filter(|parameter| parameter.role.has_word())
}

fn mutate(input: &[u8], chance: &mut Chance) -> Vec<u8> {
    let mut script = Vec::from_iter(lines(input).map(String::from));
    let at = chance.below(script.len() + 1);
    let donor = Vec::from_iter(lines(chance.one_of::<Vec<u8>>(TARGET.seeds())).map(String::from));
    match chance.below(10) {
        0 => script.insert(at, chance.one_of(&donor).clone()),
        1 => drop(script.splice(at..at, donor[..=chance.below(donor.len())].to_vec())),
        2 | 3 => {
            let function = chance.one_of(&FUNCTIONS);
            let words = worded(function).map(|parameter| known_word(parameter, chance));
            script.insert(at, Vec::from_iter([function.name].into_iter().chain(words)).join(" "));
        }
        4 | 5 => chance.edit(&mut script, |_, line| line.clone()),
        _ => chance.among(&mut script).into_iter().for_each(|line| *line = with_another_word(line, chance)),
    }
    script.truncate(MAX_LINES);
    script.join("\n").into()
}

fn known_word(parameter: &Parameter, chance: &mut Chance) -> &'static str {
    WORDS.get(parameter.name).map_or("0", |words| chance.pick(words))
}

fn with_another_word(line: &str, chance: &mut Chance) -> String {
    let mut words = Vec::from_iter(line.split_whitespace().map(String::from));
    let Some((name, rest)) = words.split_first_mut() else { return String::new() };
    let Some((parameter, word)) = header::find(name).and_then(|function| chance.among(worded(function).zip(rest)))
    else {
        return line.into();
    };
    let item = |chance: &mut Chance, old: &String| match (parameter.role, old.parse()) {
        (Role::Handle(_) | Role::Handles(_), _) => chance.below(4).to_string(),
        (Role::Floats, _) => chance.float().to_string(),
        (Role::Number, _) if parameter.name.ends_with("dtype") => chance.below(30).to_string(),
        // A thousand threads are allowed, and slow to start.
        (Role::Text, Ok(old)) => Some(chance.int(old)).filter(|new| !(9..=1024).contains(new)).unwrap_or(8).to_string(),
        (Role::Text | Role::Texts, _) => chance.pick(&["-", "~", "null", "é▁", "a", old]).to_string(),
        (_, old) => chance.int(old.unwrap_or(0)).to_string(),
    };
    *word = match (chance.below(20), parameter.role) {
        (0, _) => "null".into(),
        (1..=6, _) => known_word(parameter, chance).into(),
        (_, Role::Handle(_) | Role::Number | Role::Text) => item(chance, word),
        _ => {
            let mut items = Vec::from_iter(word.split(',').map(String::from));
            chance.edit(&mut items, item);
            Some(items.join(",")).filter(|list| !list.is_empty()).unwrap_or("-".into())
        }
    };
    words.join(" ")
}
