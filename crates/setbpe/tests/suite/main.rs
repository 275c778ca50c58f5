//! setbpe through its public API.

mod model;
mod refusals;
mod training;
