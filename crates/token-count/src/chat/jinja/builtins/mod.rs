//! Jinja's filters, tests and functions, with those that transformers adds.

mod collections;
mod filters;
mod functions;
mod generators;
mod numbers;
mod predicates;
mod strings;

pub(crate) use filters::{filter, is_filter};
pub(crate) use functions::{FUNCTIONS, Joiner, function, set_attribute};
pub(crate) use predicates::{is_test, test};
