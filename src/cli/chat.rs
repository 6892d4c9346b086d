//! `cameo chat`: a conversation, with one line of standard input for each message.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Result;
use super::generate::{Answer, Sampling};
use super::lines::Lines;
use crate::{FinishReason, Request, RunOptions};

/// Talk with a language model; Ctrl-C stops an answer, and Ctrl-D leaves
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo chat SmolLM2-135M-Instruct")]
pub struct Chat {
    #[command(flatten)]
    sampling: Sampling,
}

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Runs `work` with options that Ctrl-C cancels.
fn interruptible<T>(work: impl FnOnce(&RunOptions) -> T) -> T {
    extern "C" fn note(_signal: libc::c_int) {
        IS_INTERRUPTED.store(true, Relaxed);
    }
    let mut options = RunOptions::default();
    options.set_abort_callback(|| IS_INTERRUPTED.load(Relaxed));
    IS_INTERRUPTED.store(false, Relaxed);
    // SAFETY: the handler only stores to an atomic.
    let before = unsafe { libc::signal(libc::SIGINT, note as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    let outcome = work(&options);
    // SAFETY: it was the handler before.
    unsafe { libc::signal(libc::SIGINT, before) };
    outcome
}

impl Chat {
    /// The generator keeps the cache of the last request, so earlier turns are not computed again.
    pub fn execute(self, as_json: bool) -> Result<()> {
        let (generator, mut opening) = self.sampling.load()?;
        if let Some(system) = &self.sampling.system {
            opening.add_message("system", system);
        }
        let (mut lines, mut turns, is_terminal) =
            (Lines::open(None)?, Vec::<[String; 2]>::new(), io::stdin().is_terminal());
        loop {
            eprint!("{}", if is_terminal { "> " } else { "" });
            let Some(message) = lines.next()? else { return Ok(()) };
            if message.trim().is_empty() {
                continue;
            }
            let request = |turns: &[[String; 2]]| -> Request {
                let mut request = opening.clone();
                turns.iter().for_each(|[asked, answered]| {
                    _ = request.add_message("user", asked).add_message("assistant", answered)
                });
                request.add_message("user", &message).clone()
            };
            // A quarter of the context stays free for the answer.
            while !turns.is_empty() && generator.encode(&request(&turns))?.len() > generator.context_length() / 4 * 3 {
                let forgotten = turns.drain(..turns.len().div_ceil(2)).count();
                eprintln!("[the context is full, so the model no longer sees the first {forgotten} turns]");
            }
            let answer = match interruptible(|options| Answer::of(&generator, &request(&turns), options, !as_json)) {
                Err(error) if is_terminal && !error.is::<io::Error>() => {
                    eprintln!("cameo: {error}");
                    continue;
                }
                answer => answer?,
            };
            match answer.finish_reason() {
                _ if as_json => writeln!(io::stdout(), "{}", answer.json())?,
                None => eprintln!("[stopped; {}]", answer.summary()),
                Some(FinishReason::Length) => eprintln!("[stopped at the token limit; {}]", answer.summary()),
                Some(_) => eprintln!("[{}]", answer.summary()),
            }
            turns.push([message, answer.text()]);
        }
    }
}
