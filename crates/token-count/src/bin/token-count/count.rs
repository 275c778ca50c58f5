//! `count`.

use std::fs::File;
use std::io::{Read, stdin};
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kindling_cli::{Report, note};
use rayon::prelude::*;
use serde_json::json;
use token_count::TokenCounter;

use crate::{BYTE_ORDER_MARK, ModelOptions, over_limit};

/// As git has it, a file is binary if a NUL is among its first bytes.
const SNIFFED_BYTES: u64 = 8000;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    model: ModelOptions,
    /// Exit with 1 if the total is over this
    #[arg(long, value_name = "N")]
    max: Option<u64>,
    /// Files or folders; `-` or none for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

enum Outcome {
    Counted(u64),
    Skipped(&'static str),
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let (counter, mut problems) = (TokenCounter::load(options.model.model()?)?, Vec::new());
    let style = ProgressStyle::with_template("{spinner} {bytes} counted")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    anyhow::ensure!(
        options.paths.iter().filter(|path| path.as_os_str() == "-").count() < 2,
        "standard input is named twice"
    );
    let mut entries = Vec::new();
    options.paths.iter().for_each(|path| list(path, &mut entries, &mut problems));
    entries.extend(options.paths.is_empty().then(|| ("-".into(), None)));
    let outcome = |(path, skipped): &(PathBuf, Option<&'static str>)| match skipped {
        Some(reason) => Ok(Outcome::Skipped(reason)),
        None if path.as_os_str() == "-" => count_text(&counter, bar.wrap_read(stdin())),
        None => count_file(&counter, path, &bar),
    };
    let outcomes: Vec<Result<_>> = entries.par_iter().map(outcome).collect();
    drop(bar);

    let (mut counted, mut skipped) = (Vec::new(), Vec::new());
    for ((path, _), outcome) in entries.iter().zip(outcomes) {
        match outcome {
            Ok(Outcome::Counted(tokens)) => counted.push((path, tokens)),
            Ok(Outcome::Skipped(reason)) => {
                note(format_args!("skipped {}: {reason}", printable(path)));
                skipped.push(json!({"path": path.to_string_lossy(), "reason": reason}));
            }
            Err(error) if path.as_os_str() == "-" => {
                problems.push(format!("standard input: {error}"))
            }
            Err(error) => problems.push(format!("{}: {error}", printable(path))),
        }
    }
    let total: u64 = counted.iter().map(|(_, tokens)| tokens).sum();
    let width = total.to_string().len();
    let name = |path| {
        if options.paths.is_empty() { String::new() } else { format!(" {}", printable(path)) }
    };
    let mut text: String =
        counted.iter().map(|(path, tokens)| format!("{tokens:>width$}{}\n", name(path))).collect();
    if entries.len() != 1 || !skipped.is_empty() {
        text += &format!("{total} total\n");
    }
    let files: Vec<_> = counted
        .iter()
        .map(|(path, tokens)| json!({"path": path.to_string_lossy(), "tokens": tokens}))
        .collect();
    let object = json!({"total": total, "files": files, "skipped": skipped, "errors": problems});
    problems.extend(over_limit(total, options.max));
    Ok(Report::verbatim(text, object)?.with_problems(problems))
}

/// Adds a path, or all that is in a folder and not ignored, each with any reason to skip it.
fn list(
    path: &Path,
    entries: &mut Vec<(PathBuf, Option<&'static str>)>,
    problems: &mut Vec<String>,
) {
    if path.as_os_str() == "-" || !path.is_dir() {
        return entries.push((path.into(), None));
    }
    let mut walk = ignore::WalkBuilder::new(path);
    // As for git, no ignore file above a repository applies to it. Outside one, only the folder's own do.
    let is_in_repository = path
        .canonicalize()
        .is_ok_and(|path| path.ancestors().any(|folder| folder.join(".git").exists()));
    walk.hidden(false)
        .git_global(false)
        .require_git(is_in_repository)
        .parents(is_in_repository)
        .filter_entry(|entry| entry.file_name() != ".git")
        .sort_by_file_name(Ord::cmp);
    for entry in walk.build() {
        match entry.map(|entry| (entry.file_type(), entry)) {
            Ok((Some(kind), entry)) if kind.is_dir() || entry.depth() == 0 => {}
            Ok((Some(kind), entry)) if kind.is_file() => entries.push((entry.into_path(), None)),
            Ok((_, entry)) => entries.push((entry.into_path(), Some("not a regular file"))),
            Err(error) => problems.push(error.to_string()),
        }
    }
}

fn count_file(counter: &TokenCounter, path: &Path, bar: &ProgressBar) -> Result<Outcome> {
    let (mut file, mut start) = (File::open(path)?, Vec::with_capacity(SNIFFED_BYTES as usize));
    file.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start)?;
    // UTF-16 has NULs too, but is text that a total must not leave out in silence.
    anyhow::ensure!(
        !matches!(start[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]),
        "the text is UTF-16, not UTF-8"
    );
    if start.contains(&0) {
        return Ok(Outcome::Skipped("binary"));
    }
    count_text(counter, bar.wrap_read(start.chain(file)))
}

fn count_text(counter: &TokenCounter, mut text: impl Read + Send) -> Result<Outcome> {
    let (mark, mut start) = (BYTE_ORDER_MARK.as_bytes(), Vec::new());
    text.by_ref().take(mark.len() as u64).read_to_end(&mut start)?;
    Ok(Outcome::Counted(
        counter.count_reader(start.strip_prefix(mark).unwrap_or(&start).chain(text))?,
    ))
}

/// On one line, and with nothing that a terminal would obey.
fn printable(path: &Path) -> String {
    let name = path.to_string_lossy();
    if name.contains(char::is_control) { format!("{name:?}") } else { name.into() }
}
