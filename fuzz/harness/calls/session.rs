//! The handles and the memory of one sequence of calls.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ffi::CStr;

use super::super::watch;
use super::arguments::{Arguments, UNWRITTEN};
use super::header::{self, Function, Role};

const MEMORY_WORDS: usize = 1024;

/// The starts of the names of the functions that a callback may call.
const WHILE_INFERRING: [&str; 2] = ["node_", "inference_"];
const WHILE_RUNNING: [&str; 2] = ["node_", "call_"];

struct Handle {
    kind: &'static str,
    address: usize,
    is_lent: bool,
}

pub struct Session<'a> {
    lines: Vec<(&'static Function, Vec<&'a str>)>,
    handles: RefCell<Vec<Handle>>,
    /// All the caller's buffers lie in this, so that they can overlap.
    memory: Box<UnsafeCell<[u64; MEMORY_WORDS]>>,
    /// The calls of a release callback that are still to come.
    releases: Cell<isize>,
    failures: RefCell<Vec<String>>,
}

impl<'a> Session<'a> {
    /// Makes the calls, deletes what is left, and gives the messages of those that failed.
    pub fn play(script: &'a str) -> Vec<String> {
        let line = |line: &'a str| {
            let mut words = line.split_whitespace();
            Some((header::find(words.next()?)?, words.collect()))
        };
        // Small integers, and then floats that are near 1.
        let word = |at: usize| if at < MEMORY_WORDS / 2 { at as u64 % 3 } else { 0x3f80_0000_3f80_0000 + at as u64 };
        let session = Session {
            lines: script.lines().filter_map(line).collect(),
            handles: RefCell::default(),
            memory: Box::new(std::array::from_fn(word).into()),
            releases: Cell::new(0),
            failures: RefCell::default(),
        };
        session.call_each(|name| !is_among(name, &WHILE_INFERRING) && !is_among(name, &WHILE_RUNNING));
        for handle in session.handles.take().iter().filter(|handle| !handle.is_lent) {
            // SAFETY: it is ours, and of this kind.
            unsafe { invoke(&format!("delete_{}", handle.kind), handle.address) };
        }
        assert_eq!(session.releases.get(), 0, "a release callback was not called exactly once");
        session.failures.take()
    }

    /// The handle of this kind that has so many newer ones, or NULL.
    pub fn handle(&self, kind: &str, newer: usize) -> usize {
        let handles = self.handles.borrow();
        let found = Vec::from_iter(handles.iter().rev().filter(|handle| handle.kind == kind));
        found.get(newer % found.len().max(1)).map_or(0, |handle| handle.address)
    }

    /// An address and a size, as near to these as the memory allows.
    pub fn memory(&self, offset: usize, size: usize) -> (usize, usize) {
        let (offset, all) = (offset % (8 * MEMORY_WORDS), 8 * MEMORY_WORDS);
        (self.memory.get().expose_provenance() + offset, size.min(all - offset))
    }

    fn call_each(&self, is_chosen: impl Fn(&str) -> bool) {
        self.lines
            .iter()
            .filter(|(function, _)| is_chosen(function.name))
            .for_each(|(function, words)| self.call(function, words));
    }

    fn call(&self, function: &Function, words: &[&str]) {
        let arguments = Arguments::new(function, words, self);
        if function.name.starts_with("delete_") {
            // A port lives only as long as its owner.
            self.handles.borrow_mut().retain(|handle| !handle.is_lent);
            let Some(at) = self.handles.borrow().iter().position(|handle| handle.address == arguments.values[0]) else {
                return;
            };
            self.handles.borrow_mut().remove(at);
        }
        // SAFETY: each handle is alive and of the right kind, and `Arguments` makes the rest.
        let result = unsafe { function.call(&arguments.values) };
        let gives_error = function.result == "struct cameo_error *";
        if gives_error && function.name == "make_error" {
            return self.add("error", result, false);
        }
        let failed = gives_error && result != 0;
        for (parameter, &value) in function.parameters.iter().zip(&arguments.values) {
            // SAFETY: an out parameter points to a word, which `arguments` keeps.
            let written = || unsafe { *std::ptr::with_exposed_provenance::<usize>(value) };
            match parameter.role {
                Role::NewHandle(_) | Role::LentHandle(_) | Role::Out if failed == (written() != UNWRITTEN) => {
                    watch::report(function.name, format!("`{}` must be written only on success", parameter.name));
                }
                Role::NewHandle(kind) if !failed => self.add(kind, written(), false),
                Role::LentHandle(kind) if !failed => self.add(kind, written(), true),
                Role::Callback("release") if !failed => self.releases.set(self.releases.get() + 1),
                _ => {}
            }
        }
        if failed {
            // SAFETY: it is an error, whose message ends in NUL.
            let message =
                unsafe { CStr::from_ptr(std::ptr::with_exposed_provenance(invoke("error_get_message", result))) };
            match message.to_str() {
                Ok(message) if !message.is_empty() => {
                    self.failures.borrow_mut().push(format!("{}: {message}", function.name))
                }
                _ => watch::report(function.name, format!("its message is {message:?}")),
            }
            self.add("error", result, false);
        }
    }

    fn add(&self, kind: &'static str, address: usize, is_lent: bool) {
        if address != 0 {
            self.handles.borrow_mut().push(Handle { kind, address, is_lent });
        }
    }

    /// Makes all the script's calls that suit a callback. It fails with the newest error, if there is one.
    fn call_back(&self, lent: [(&'static str, usize); 2], allowed: &[&str]) -> usize {
        let before = self.handles.borrow().len();
        lent.into_iter().for_each(|(kind, address)| self.add(kind, address, true));
        self.call_each(|name| is_among(name, allowed));
        let mut handles = self.handles.borrow_mut();
        let mut errors = handles.split_off(before);
        errors.retain(|handle| !handle.is_lent);
        let newest = errors.pop();
        handles.append(&mut errors);
        newest.map_or(0, |error| error.address)
    }
}

fn is_among(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

/// # Safety
/// The function must take this one argument.
pub unsafe fn invoke(name: &str, argument: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { header::find(name).expect("the header has it").call(&[argument]) }
}

/// The address of a callback whose context is a session; NULL for any other kind.
pub fn callback(kind: &str) -> usize {
    extern "C" fn release(session: &Session) {
        session.releases.set(session.releases.get() - 1);
    }
    extern "C" fn infer(session: &Session, node: usize, inference: usize) -> usize {
        session.call_back([("node", node), ("inference", inference)], &WHILE_INFERRING)
    }
    extern "C" fn run(session: &Session, node: usize, call: usize) -> usize {
        session.call_back([("node", node), ("call", call)], &WHILE_RUNNING)
    }
    match kind {
        "release" => release as *const () as usize,
        "infer" => infer as *const () as usize,
        "run" => run as *const () as usize,
        _ => 0,
    }
}
