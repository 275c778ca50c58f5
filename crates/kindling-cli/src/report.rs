use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

/// What a command found, for people and for programs.
#[derive(Debug)]
pub struct Report {
    text: String,
    json: String,
    problems: Vec<String>,
}

impl Report {
    /// `text` is lines, without the last one's end.
    pub fn new(text: String, json: impl Serialize) -> Result<Self> {
        Self::verbatim(text + "\n", json)
    }

    /// `text` is printed just as it is.
    pub fn verbatim(text: String, json: impl Serialize) -> Result<Self> {
        Ok(Self { text, json: serde_json::to_string(&json)? + "\n", problems: Vec::new() })
    }

    /// Any of these makes the command fail, after its result is printed.
    #[must_use]
    pub fn with_problems(mut self, problems: impl IntoIterator<Item = String>) -> Self {
        self.problems.extend(problems);
        self
    }

    fn print(self, as_json: bool) -> Result<Vec<String>> {
        let (mut out, text) = (std::io::stdout(), if as_json { self.json } else { self.text });
        match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            // A reader such as `head` may have had enough.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(self.problems),
        }
    }
}

/// Prints a line on standard error. Unlike `eprintln!`, it does not panic once nobody reads that.
pub fn note(line: impl Display) {
    // There is nowhere left to report a failure.
    _ = writeln!(std::io::stderr(), "{line}");
}

/// Prints a command's outcome, and gives what `main` should return.
pub fn finish(outcome: Result<Report>, as_json: bool) -> ExitCode {
    let printed = outcome.and_then(|report| report.print(as_json));
    let problems = printed.unwrap_or_else(|error| vec![format!("{error:#}")]);
    for problem in &problems {
        note(format_args!("error: {problem}"));
    }
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
