//! `cameo completions` and `cameo man-pages`: generate shell completions and man pages.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use serde_json::json;

use super::{Arguments, Report, Result};

const EXIT_STATUS: &str = "0 on success, 2 for wrong usage, and 1 for any other failure.";

/// Print a shell completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo completions bash > ~/.local/share/bash-completion/completions/cameo")]
pub struct Completions {
    /// The shell to generate it for
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Report> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "cameo", &mut script);
        let text = String::from_utf8(script)?;
        Ok(Report { json: json!({"script": text}), text, failure: None })
    }
}

/// Write the man pages of this tool and its commands
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo man-pages ~/.local/share/man/man1")]
pub struct ManPages {
    /// The output folder, which is created if it is missing
    folder: PathBuf,
}

impl ManPages {
    pub fn execute(self) -> Result<Report> {
        let mut tool = Arguments::command().disable_help_subcommand(true);
        tool.build();
        let mut paths = Vec::new();
        for command in std::iter::once(&tool).chain(tool.get_subcommands()) {
            let man = Man::new(command.clone()).source(concat!("Cameo ", env!("CARGO_PKG_VERSION")));
            let path = self.folder.join(man.get_filename());
            let mut page = Vec::new();
            render(&man, command, &mut page)?;
            std::fs::create_dir_all(&self.folder)
                .and_then(|()| std::fs::write(&path, page))
                .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
            paths.push(path.display().to_string());
        }
        Ok(Report { text: String::new(), json: paths.into(), failure: None })
    }
}

/// Replaces `Man::render`, which would put the examples under "EXTRA" and omit the exit status.
fn render(man: &Man, command: &Command, page: &mut impl Write) -> io::Result<()> {
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_options_section(page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(page)?;
    }
    let mut ending = Roff::new();
    ending.control("SH", ["EXIT STATUS"]).text([roman(EXIT_STATUS)]).control("SH", ["EXAMPLES"]).control("nf", []);
    for example in command.get_after_help().unwrap_or_default().to_string().lines().skip(1) {
        ending.text([roman(example.trim())]);
    }
    ending.control("fi", []).to_writer(page)
}
