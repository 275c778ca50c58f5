//! ALOHA keeps an episode in `/action`; LIBERO and robomimic keep many, in `/data/demo_N/actions`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::Data;

/// A header can claim any size.
const MAX_VALUES: usize = 1 << 30;

pub(super) fn read(data: &mut Data, path: &Path) -> Result<()> {
    let file = hdf5::File::open(path)?;
    let mut names = vec!["action".to_owned()];
    if !file.link_exists("action") {
        names = file
            .group("data")
            .context("it has neither `/action` nor `/data/demo_N/actions`")?
            .member_names()?;
        names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        names.iter_mut().for_each(|demo| *demo = format!("data/{demo}/actions"));
    }
    let mut read = |name: &str| {
        let dataset = file.dataset(name)?;
        let [steps, dimensions] = dataset.shape()[..] else {
            bail!("its shape is {:?}, not [steps, dims]", dataset.shape())
        };
        ensure!(
            steps.saturating_mul(dimensions) <= MAX_VALUES,
            "it is past the limit of 2^30 values"
        );
        data.add_episode(&dataset.read_raw()?, dimensions)
    };
    names.iter().try_for_each(|name| read(name).with_context(|| format!("`{name}`")))
}
