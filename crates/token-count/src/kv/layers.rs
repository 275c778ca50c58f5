//! What each layer keeps.

use super::config::{Config, bad};
use super::kinds::{self, LayerKind, MAMBA_STATE, window};
use crate::Error;

const HEADS: &str = "num_attention_heads";
const HIDDEN: &str = "hidden_size";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layer {
    pub(super) kind: LayerKind,
    pub(super) window: Option<u64>,
    pub(super) parts: Vec<Part>,
}

/// So many numbers for each head. Devices divide the heads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Part {
    pub(super) heads: u64,
    pub(super) numbers: u64,
    pub(super) is_per_token: bool,
    pub(super) is_f32: bool,
}

pub(super) fn of(config: &Config<'_>) -> Result<Vec<Layer>, Error> {
    let kinds = kinds::of(config)?;
    config
        .by_layer(kinds.len())
        .iter()
        .zip(kinds)
        .map(|(config, kind)| layer(config, kind))
        .collect()
}

fn layer(config: &Config<'_>, mut kind: LayerKind) -> Result<Layer, Error> {
    let window = match kind {
        LayerKind::Sliding => {
            Some(window(config)?.ok_or_else(|| bad("sliding_window", "is missing"))?)
        }
        LayerKind::Chunked => Some(config.size("attention_chunk_size")?),
        _ => None,
    };
    let per_token =
        |heads, numbers| vec![Part { heads, numbers, is_per_token: true, is_f32: false }];
    let parts = match (kind, config.optional("kv_lora_rank")?) {
        (LayerKind::Shared | LayerKind::FeedForward, _) => Vec::new(),
        (LayerKind::Linear | LayerKind::Mamba, _) => recurrent(config, kind)?,
        (_, Some(rank)) => {
            kind = LayerKind::Latent;
            per_token(
                1,
                rank + config.size("qk_rope_head_dim")?
                    + config.optional("index_head_dim")?.unwrap_or(0),
            )
        }
        (_, None) => attention(config, kind).map(|(heads, numbers)| per_token(heads, numbers))?,
    };
    Ok(Layer { kind, window, parts })
}

/// The KV heads, and the size of one's key and value together.
fn attention(config: &Config<'_>, kind: LayerKind) -> Result<(u64, u64), Error> {
    let mut heads = config.optional("num_key_value_heads")?;
    let mut key = config.optional("head_dim")?;
    match (config.family, kind) {
        ("falcon", _)
            if config.flag("new_decoder_architecture")? || !config.flag("multi_query")? =>
        {
            heads = config.optional("num_kv_heads")?
        }
        ("gemma4", LayerKind::Full) if config.stated("per_layer_config").is_none() => {
            if config.flag("attention_k_eq_v")? {
                heads = config.optional("num_global_key_value_heads")?.or(heads);
            }
            key = config.optional("global_head_dim")?.or(key);
        }
        ("mimo_v2_flash", LayerKind::Sliding) => heads = heads.map(|heads| 2 * heads),
        ("mpt", _) => {
            // transformers would size these as plain attention, and cannot load their weights.
            let stated = config.get("attn_config").and_then(|own| own["attn_type"].as_str());
            if let Some(name) = stated.filter(|&name| name != "multihead_attention") {
                return Err(Error::UnknownLayout(format!("`{name}`, in model type `mpt`")));
            }
        }
        _ if config.flag("multi_query")? => heads = Some(1),
        _ => {}
    }
    let key = key.map_or_else(|| Ok::<_, Error>(config.size(HIDDEN)? / config.size(HEADS)?), Ok)?;
    if key == 0 {
        return Err(bad(HIDDEN, "is less than the heads"));
    }
    let value = config.optional("v_head_dim")?.unwrap_or(key);
    Ok((heads.map_or_else(|| config.size(HEADS), Ok)?, key + value))
}

/// An f32 state, and the last inputs of a convolution.
fn recurrent(config: &Config<'_>, kind: LayerKind) -> Result<Vec<Part>, Error> {
    let part = |heads, numbers, is_f32| Part { heads, numbers, is_per_token: false, is_f32 };
    if kind == LayerKind::Linear {
        let (key_heads, key) =
            (config.size("linear_num_key_heads")?, config.size("linear_key_head_dim")?);
        let (heads, value) =
            (config.size("linear_num_value_heads")?, config.size("linear_value_head_dim")?);
        let kernel = config.size("linear_conv_kernel_dim")?;
        return Ok(vec![
            part(heads, key * value, true),
            part(key_heads, 2 * key * kernel, false),
            part(heads, value * kernel, false),
        ]);
    }
    let state = config.size(MAMBA_STATE)?;
    let kernel = config.size("mamba_d_conv|conv_kernel")?;
    let expanded = || Ok::<_, Error>(config.size("mamba_expand|expand")? * config.size(HIDDEN)?);
    let Some(heads) = config.optional("mamba_num_heads|mamba_n_heads|num_heads")? else {
        // In a pure Mamba, the saved size wins over `expand`.
        let inner = config.optional("intermediate_size")?.map_or_else(expanded, Ok)?;
        return Ok(vec![part(inner, state, true), part(inner, kernel, false)]);
    };
    let head = if config.family == "nemotron_h" {
        config.size("mamba_head_dim")?
    } else {
        expanded()? / heads
    };
    let groups = config.size("mamba_n_groups|n_groups")?;
    Ok(vec![
        part(heads, head * state, true),
        part(heads, head * kernel, false),
        part(groups, 2 * state * kernel, false),
    ])
}
