//! The command-line tool.

mod bench;
mod chat;
mod compare;
mod embed;
#[cfg(target_os = "linux")]
mod exec;
mod files;
mod folder;
mod generate;
mod info;
mod inputs;
mod lines;
mod loading;
mod manual;
mod npy;
mod operators;
mod photo;
mod pictures;
mod profile;
mod records;
mod results;
mod run;
mod setting;
mod setup;
mod synthetic;
mod tables;
mod texts;
mod tokenize;
mod top;

use std::ffi::OsString;
use std::io::Write;

use clap::{Parser, Subcommand};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Inspect, run and time ONNX models; chat, embed and rerank with them.
#[derive(Parser)]
#[command(name = "cameo", version, after_help = "Example:\n  cameo info model.onnx")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON in place of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Info(info::Info),
    Run(run::Run),
    Bench(bench::Bench),
    Chat(chat::Chat),
    Generate(generate::Generate),
    Embed(embed::Embed),
    Rerank(embed::Rerank),
    Tokenize(tokenize::Tokenize),
    #[cfg(target_os = "linux")]
    Exec(exec::Exec),
    Operators(operators::Operators),
    Completions(manual::Completions),
    ManPages(manual::ManPages),
}

/// A command's output, as text and as JSON. With `failure` set, the output is printed and the command then fails.
struct Report {
    text: String,
    json: serde_json::Value,
    failure: Option<String>,
}

/// Returns the exit status.
fn execute(arguments: Arguments) -> Result<u8> {
    let report = match arguments.command {
        Command::Info(info) => info.execute(),
        Command::Run(run) => run.execute(),
        Command::Bench(bench) => bench.execute(),
        Command::Chat(chat) => return chat.execute(arguments.json).map(|()| 0),
        Command::Generate(generate) => return generate.execute(arguments.json).map(|()| 0),
        Command::Embed(embed) => return embed.execute().map(|()| 0),
        Command::Rerank(rerank) => return rerank.execute().map(|()| 0),
        Command::Tokenize(tokenize) => return tokenize.execute(arguments.json).map(|()| 0),
        #[cfg(target_os = "linux")]
        Command::Exec(exec) => return exec.execute(),
        Command::Operators(operators) => operators.execute(),
        Command::Completions(completions) => completions.execute(),
        Command::ManPages(pages) => pages.execute(),
    }?;
    let text = if arguments.json { format!("{:#}\n", report.json) } else { report.text };
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => report.failure.map_or(Ok(0), |failure| Err(failure.into())),
    }
}

/// Tells the user of something that the tool decided for them.
fn remark(message: std::fmt::Arguments) {
    eprintln!("cameo: {message}");
}

fn fail(message: &str, status: u8) -> u8 {
    eprintln!("cameo: {}", message.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    status
}

/// Extracts the cause and the suggestion from a clap error; `None` for the help and version messages.
fn usage_error(message: &str) -> Option<String> {
    let cause = message.strip_prefix("error: ")?.split("\n\n").next()?;
    let similar =
        message.lines().find_map(|line| line.trim().strip_prefix("tip: ").filter(|tip| tip.contains("similar")));
    Some(format!("{cause}; {}", similar.unwrap_or("see --help")))
}

/// Runs the tool with these arguments, of which the first is its name. Returns its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match Arguments::try_parse_from(arguments) {
        Ok(arguments) => match execute(arguments) {
            Err(error) if error.downcast_ref().map(std::io::Error::kind) != Some(std::io::ErrorKind::BrokenPipe) => {
                fail(&error.to_string(), 1)
            }
            status => status.unwrap_or(0),
        },
        Err(error) => usage_error(&error.to_string()).map_or_else(|| error.exit(), |message| fail(&message, 2)),
    }
}

/// [`main`] for the Python package, so that its wheel holds the engine only once. It is no part of the C API.
///
/// # Safety
/// `arguments` points to `count` C strings, each as `os.fsencode` gives it.
#[unsafe(no_mangle)]
unsafe extern "C" fn cameo_tool_main(arguments: *const *const std::ffi::c_char, count: usize) -> u8 {
    let argument = |at: usize| {
        // SAFETY: as the caller promises. Python's encoding is Rust's: any bytes on Unix, and WTF-8 on Windows.
        unsafe {
            OsString::from_encoded_bytes_unchecked(std::ffi::CStr::from_ptr(*arguments.add(at)).to_bytes().into())
        }
    };
    let status = crate::panic::catch(|| Ok(main((0..count).map(argument))));
    _ = std::io::stdout().flush();
    status.unwrap_or_else(|error| fail(error.message(), 1))
}
