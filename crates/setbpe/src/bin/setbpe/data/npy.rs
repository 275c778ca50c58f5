//! One episode, or several of one length.

use anyhow::{Result, bail};
use kindling_cli::npy::Array;

use super::Data;

pub(super) fn add(data: &mut Data, Array { shape, values }: Array<f64>) -> Result<()> {
    let ([steps, dimensions] | [_, steps, dimensions]) = shape[..] else {
        bail!("its shape is {shape:?}, not [steps, dims] or [episodes, steps, dims]");
    };
    let mut episodes = values.chunks((steps * dimensions).max(1));
    episodes.try_for_each(|episode| data.add_episode(episode, dimensions))
}
