#![doc = include_str!("../README.md")]

mod backend;
mod buffer;
mod error;
mod float;
mod limit;
mod spares;
mod stream;
mod view;

pub use backend::Backend;
pub use buffer::Buffer;
pub use error::Error;
pub use float::FloatType;
pub use limit::{buffer_limit, check_fits};
pub use spares::set_spare_limit;
pub use stream::Copier;
pub use view::HostView;
