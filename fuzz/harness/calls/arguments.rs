//! The words of a line as arguments. They may be wrong in any way that the library can notice, but no
//! pointer dangles and no length lies.

use std::any::Any;
use std::ffi::CString;

use super::super::asset;
use super::header::{Function, Role};
use super::session::{self, Session};

/// What an out parameter holds until it is written.
pub const UNWRITTEN: usize = 0x5a5a_5a5a_5a5a_5a5a;

#[derive(Default)]
pub struct Arguments {
    pub values: Vec<usize>,
    /// What they point to.
    kept: Vec<Box<dyn Any>>,
}

impl Arguments {
    pub fn new(function: &Function, words: &[&str], session: &Session) -> Arguments {
        let (mut arguments, mut words) = (Arguments::default(), words.iter());
        // The first of the arrays that share a length sets it.
        let (mut length, mut text_lengths) = (None, Vec::new());
        for (at, parameter) in function.parameters.iter().enumerate() {
            let word = if parameter.role.has_word() { words.next().copied().unwrap_or("0") } else { "" };
            let mut items = Vec::from_iter(word.split(',').filter(|_| word != "-"));
            if let Role::Handles(_) | Role::Texts | Role::Integers | Role::Floats = parameter.role {
                items.resize(*length.get_or_insert(items.len()), "1");
                text_lengths = items.iter().map(|item| text(item).count_bytes()).collect();
            }
            let value = match parameter.role {
                _ if word == "null" => 0,
                Role::Handle(kind) => session.handle(kind, number(word)),
                Role::Handles(kind) => arguments.array(items.iter().map(|item| session.handle(kind, number(item)))),
                Role::Number => number(word),
                Role::Text if matches!(parameter.name, "path" | "folder") => {
                    arguments.array(asset(word).into_os_string().into_encoded_bytes().into_iter().chain([0]))
                }
                Role::Text => {
                    let is_counted = function.parameters.get(at + 1).is_some_and(|next| next.role == Role::Length);
                    length = is_counted.then(|| text(word).count_bytes());
                    arguments.array(text(word).into_bytes_with_nul())
                }
                Role::Texts => {
                    let mut pointer =
                        |item| if item == "null" { 0 } else { arguments.array(text(item).into_bytes_with_nul()) };
                    let pointers = Vec::from_iter(items.iter().map(|&item| pointer(item)));
                    arguments.array(pointers)
                }
                Role::Integers => arguments.array(items.iter().map(|item| number(item))),
                Role::Floats => arguments.array(items.iter().map(|item| item.parse().unwrap_or(1f32))),
                Role::Memory if parameter.name == "bytes" => {
                    let bytes = std::fs::read(asset(word)).unwrap_or_default();
                    length = Some(bytes.len());
                    arguments.array(bytes)
                }
                Role::Memory => {
                    let (address, size) = session
                        .memory(items.first().map_or(0, |at| number(at)), items.last().map_or(0, |size| number(size)));
                    length = Some(size);
                    address
                }
                Role::Length => length.take().unwrap_or(0),
                Role::TextLengths if text_lengths.len().is_multiple_of(2) => 0,
                Role::TextLengths => arguments.array(text_lengths.clone()),
                Role::Callback(kind) => session::callback(kind),
                Role::Context => std::ptr::from_ref(session).expose_provenance(),
                Role::NewHandle(_) | Role::LentHandle(_) | Role::Out => arguments.array([UNWRITTEN]),
            };
            arguments.values.push(value);
        }
        arguments
    }

    fn array<T: 'static>(&mut self, items: impl IntoIterator<Item = T>) -> usize {
        let mut items = Vec::from_iter(items);
        let address = items.as_mut_ptr().expose_provenance();
        self.kept.push(Box::new(items));
        address
    }
}

fn number(word: &str) -> usize {
    word.parse::<i64>().unwrap_or(0) as usize
}

/// `-` is the empty text, and `~` a byte that is not UTF-8.
fn text(word: &str) -> CString {
    let bytes = word.bytes().filter(|&byte| byte != 0 && word != "-");
    CString::new(Vec::from_iter(bytes.map(|byte| if byte == b'~' { 0xff } else { byte }))).unwrap()
}
