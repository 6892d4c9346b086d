//! `cameo generate`: continues or answers one prompt.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use super::Result;
use super::loading::Loading;
use super::setting::Setting;
use crate::{FinishReason, Generator, GeneratorBuilder, Reason, Request, RunOptions, Token};

/// The arguments that `generate` and `chat` share.
#[derive(clap::Args)]
pub struct Sampling {
    #[command(flatten)]
    loading: Loading,
    /// A system message
    #[arg(long, value_name = "TEXT")]
    pub system: Option<String>,
    /// The most tokens of an answer
    #[arg(long, value_name = "N")]
    max_tokens: Option<String>,
    /// 0 takes the likeliest token; by default, the folder says
    #[arg(long, value_name = "T")]
    temperature: Option<String>,
    /// A JSON schema that the answer must fit
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
}

impl Sampling {
    /// The generator, and a request without a prompt. Each `--option` goes to the one that knows it.
    pub fn load(&self) -> Result<(Generator, Request)> {
        let read =
            |path: &PathBuf| std::fs::read_to_string(path).map_err(|cause| format!("\"{}\": {cause}", path.display()));
        let schema = self.schema.as_ref().map(read).transpose()?.map(|text| text.trim_start_matches('\u{feff}').into());
        let flags = [
            ("max_tokens", self.max_tokens.clone()),
            ("temperature", self.temperature.clone()),
            ("json_schema", schema),
        ];
        let mut of_request = Vec::from_iter(
            flags.into_iter().filter_map(|(key, value)| Some(Setting { key: key.into(), value: value? })),
        );
        let mut builder = GeneratorBuilder::default();
        for setting in self.loading.settings() {
            match builder.set_option(&setting.key, &setting.value) {
                Err(error) if error.reason() == Reason::UnknownOption => of_request.push(setting),
                outcome => _ = outcome?,
            }
        }
        let generator = self.loading.load(|folder| builder.build(folder))?;
        let mut request = generator.request();
        of_request.iter().try_for_each(|Setting { key, value }| request.set_option(key, value).map(drop))?;
        Ok((generator, request))
    }
}

/// The tokens of one request, and when they came.
pub struct Answer {
    pub tokens: Vec<Token>,
    prompt_len: usize,
    first_seconds: f64,
    seconds: f64,
}

impl Answer {
    /// Prints the text as it comes, if `prints`. A cancelled answer has the tokens up to then.
    pub fn of(generator: &Generator, request: &Request, options: &RunOptions, prints: bool) -> Result<Answer> {
        let (start, mut generation) = (Instant::now(), generator.generate(request)?);
        let mut answer =
            Answer { tokens: Vec::new(), prompt_len: generation.prompt_len(), first_seconds: 0.0, seconds: 0.0 };
        let unless_cancelled =
            |error: crate::Error| if error.reason() == Reason::Cancelled { Ok(None) } else { Err(error) };
        while let Some(token) = generation.next_with(options).or_else(unless_cancelled)? {
            answer.seconds = start.elapsed().as_secs_f64();
            answer.first_seconds = if answer.tokens.is_empty() { answer.seconds } else { answer.first_seconds };
            if prints {
                write!(io::stdout(), "{}", token.text).and_then(|()| io::stdout().flush())?;
            }
            answer.tokens.push(token);
        }
        if prints {
            writeln!(io::stdout())?;
        }
        Ok(answer)
    }

    pub fn text(&self) -> String {
        self.tokens.iter().map(|token| &*token.text).collect()
    }

    pub fn finish_reason(&self) -> Option<FinishReason> {
        self.tokens.last()?.finish_reason
    }

    /// After the first token.
    fn tokens_per_second(&self) -> Option<f64> {
        (self.tokens.len() > 1).then(|| (self.tokens.len() - 1) as f64 / (self.seconds - self.first_seconds))
    }

    pub fn summary(&self) -> String {
        let rate = self.tokens_per_second().map(|rate| format!(", then {rate:.1} tokens a second")).unwrap_or_default();
        format!("{} tokens: the first after {:.2} s{rate}", self.tokens.len(), self.first_seconds)
    }

    pub fn json(&self) -> serde_json::Value {
        json!({
            "text": self.text(),
            "ids": Vec::from_iter(self.tokens.iter().map(|token| token.id)),
            "logprobs": Option::<Vec<_>>::from_iter(self.tokens.iter().map(|token| token.logprob)),
            "finish_reason": self.finish_reason().map(FinishReason::name),
            "prompt_tokens": self.prompt_len,
            "first_token_seconds": self.first_seconds,
            "tokens_per_second": self.tokens_per_second(),
        })
    }
}

/// Continue a text with a language model, or answer one message
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cameo generate SmolLM2-135M-Instruct 'Once upon a time' --max-tokens 50\n  cameo generate SmolLM2-135M-Instruct --system 'Sum this up.' < notes.txt"
)]
pub struct Generate {
    #[command(flatten)]
    sampling: Sampling,
    /// Without it, all of standard input
    prompt: Option<String>,
    /// Take the prompt as a user's message, as --system does too
    #[arg(long)]
    chat: bool,
}

impl Generate {
    pub fn execute(self, as_json: bool) -> Result<()> {
        let (generator, mut request) = self.sampling.load()?;
        let prompt = self
            .prompt
            .map_or_else(|| io::read_to_string(io::stdin()), Ok)
            .map_err(|cause| format!("standard input: {cause}"))?;
        let prompt = prompt.trim_start_matches('\u{feff}');
        match &self.sampling.system {
            Some(system) => request.add_message("system", system).add_message("user", prompt),
            None if self.chat => request.add_message("user", prompt),
            None => request.set_text(prompt),
        };
        let answer = Answer::of(&generator, &request, &RunOptions::default(), !as_json)?;
        if as_json {
            writeln!(io::stdout(), "{}", answer.json())?;
        } else if answer.finish_reason() == Some(FinishReason::Length) {
            eprintln!("cameo: stopped at the token limit");
        }
        Ok(())
    }
}
