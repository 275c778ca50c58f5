//! Every public operation and command on tiny, usual and ten times larger inputs, none of which the
//! other suites tune to.

mod actions;
mod attention;
mod commands;
mod kv;
mod stats;
mod table;
mod text;

use anyhow::Result;
use kindling_tensor::Backend;

use self::table::Sweep;
use crate::setup::Setup;

type Part = fn(&mut Sweep<'_>) -> Result<()>;

const ON_A_DEVICE: [(&str, Part); 5] = [
    ("kindling-tensor", kv::views),
    ("kv-blocks tensors", kv::tensors),
    ("setbpe tensors", actions::tensors),
    ("sparse-delta tensors", attention::tensors),
    ("token-count tensors", text::tensors),
];
const ON_THE_HOST: [(&str, Part); 6] = [
    ("cache-stats", stats::run),
    ("kv-blocks bookkeeping", kv::bookkeeping),
    ("setbpe merges", actions::merges),
    ("setbpe codec", actions::codec),
    ("sparse-delta files", attention::files),
    ("token-count", text::run),
];

pub(crate) fn operations(setup: &Setup) -> Result<()> {
    let mut parts = ON_THE_HOST.into_iter().chain(ON_A_DEVICE);
    parts.try_for_each(|(name, part)| Sweep::run(setup, name, Backend::Flex, part))
}

pub(crate) fn other_backends(setup: &Setup) -> Result<()> {
    for backend in [Backend::NdArray, Backend::Wgpu] {
        ON_A_DEVICE
            .into_iter()
            .try_for_each(|(name, part)| Sweep::run(setup, name, backend, part))?;
    }
    Ok(())
}

pub(crate) fn commands(setup: &Setup) -> Result<()> {
    commands::ALL
        .into_iter()
        .try_for_each(|(name, part)| Sweep::run(setup, name, Backend::Flex, part))
}
