//! Jinja's filters, tests and functions, with those that transformers adds.

mod collections;
mod filters;
mod functions;
mod generators;
mod numbers;
mod predicates;
mod strings;

pub(crate) use filters::{JINJA_FILTERS, filter};
pub(crate) use functions::{FUNCTIONS, function, set_attribute};
pub(crate) use predicates::{JINJA_TESTS, test};
