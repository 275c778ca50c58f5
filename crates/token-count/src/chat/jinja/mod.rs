//! Jinja 3.1, as transformers sets it up for chat templates.
//!
//! A template gives Python's text or an error. So this implements a part of Jinja and Python, and
//! refuses the rest by name. `minijinja` cannot be set up to do that: its syntax has no tuples, and its
//! operators, lookups and scopes are its own. `tests/python/suites/jinja.py` generates templates that
//! check each part against transformers: add to it whatever you add here.
//!
//! `syntax` reads a template and `render` runs it. `python` has the values and what Python does with
//! them, and `builtins` has Jinja's filters, tests and functions.

mod builtins;
mod limits;
mod python;
mod render;
mod syntax;

use std::fmt;

pub(super) use python::{Dict, Kind, Value};
pub(super) use syntax::Template;

pub(super) type Result<T> = std::result::Result<T, Error>;

/// Boxed, so that a result fits in registers.
#[derive(Debug)]
pub(crate) struct Error(Box<Cause>);

#[derive(Debug)]
struct Cause {
    message: String,
    line: Option<usize>,
}

impl Error {
    /// For what is an error in Python too, or is past a limit.
    #[cold]
    fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Cause { message: message.to_string(), line: None }))
    }

    /// For what Python may render.
    fn unsupported(what: impl fmt::Display) -> Self {
        Self::new(format_args!("{what} is not supported"))
    }

    /// The innermost line is kept.
    fn on_line(mut self, line: usize) -> Self {
        self.0.line.get_or_insert(line);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.line {
            Some(line) => write!(f, "{} (line {line})", self.0.message),
            None => f.write_str(&self.0.message),
        }
    }
}

/// Returns [`Error::new`] of a formatted message.
macro_rules! fail {
    ($($message:tt)*) => {
        return Err($crate::chat::jinja::Error::new(format_args!($($message)*)))
    };
}

/// Returns [`Error::unsupported`] of a formatted name.
macro_rules! refuse {
    ($($what:tt)*) => {
        return Err($crate::chat::jinja::Error::unsupported(format_args!($($what)*)))
    };
}

use {fail, refuse};
