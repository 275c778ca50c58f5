//! Which kind each layer is.

use serde_json::Value;

use super::config::{Config, bad};
use crate::Error;

const LAYERS: &str = "num_hidden_layers|n_layer|n_layers|num_layers";
const MAX_LAYERS: u64 = 4096;

/// What a layer keeps between steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LayerKind {
    /// Keys and values of every token.
    Full,
    /// Those of the last tokens.
    Sliding,
    /// Those of the current chunk.
    Chunked,
    /// A latent for every token, as in DeepSeek's MLA.
    Latent,
    /// Nothing, as it reads an earlier layer's.
    Shared,
    /// The state of linear attention.
    Linear,
    /// The state of Mamba or Mamba-2.
    Mamba,
    /// Nothing, as it has no attention.
    FeedForward,
}

pub(super) fn of(config: &Config<'_>) -> Result<Vec<LayerKind>, Error> {
    let mut kinds = match listed_kinds(config)? {
        Some(kinds) => kinds,
        None => (0..config.size(LAYERS)?.min(MAX_LAYERS + 1))
            .map(|layer| kind_by_rule(config, layer))
            .collect::<Result<_, _>>()?,
    };
    let len = kinds.len() as u64;
    if !(1..=MAX_LAYERS).contains(&len) {
        return Err(bad(LAYERS, "is not from 1 to 4,096"));
    }
    if config.family == "gemma4" {
        kinds[len as usize - 1] = LayerKind::Full;
    }
    let own = len.checked_sub(config.count("num_kv_shared_layers")?.unwrap_or(0));
    kinds[own.ok_or_else(|| bad("num_kv_shared_layers", "is more than the layers"))? as usize..]
        .fill(LayerKind::Shared);
    Ok(kinds)
}

fn listed_kinds(config: &Config<'_>) -> Result<Option<Vec<LayerKind>>, Error> {
    const LISTS: &str =
        "layer_types|layers_block_type|hybrid_override_pattern|hybrid_layer_pattern";
    let names: Vec<String> = match config.get(LISTS).as_deref() {
        None => return Ok(None),
        Some(list)
            if list.as_array().map(Vec::len).or(list.as_str().map(str::len))
                > Some(MAX_LAYERS as usize) =>
        {
            return Err(bad(LISTS, "has over 4,096 layers"));
        }
        Some(Value::String(letters)) => letters.chars().map(String::from).collect(),
        Some(Value::Array(names)) => names
            .iter()
            .map(|name| name.as_str().map_or_else(|| name.to_string(), Into::into))
            .collect(),
        Some(_) => return Err(bad(LISTS, "is not a list")),
    };
    // Nemotron's pattern alone says how many layers there are.
    if config.family != "nemotron_h"
        && config.optional(LAYERS)?.is_some_and(|layers| layers != names.len() as u64)
    {
        return Err(bad(
            LAYERS,
            &format!("differs from the {} layers that are listed", names.len()),
        ));
    }
    let is_mamba = config.get("mamba_d_state|ssm_state_size|state_size").is_some();
    let kind = |name: &String| match name.as_str() {
        "full_attention"
        | "attention"
        | "indexed_attention"
        | "deepseek_sparse_attention"
        | "*"
        | "0" => Ok(LayerKind::Full),
        "sliding_attention" | "1" => Ok(LayerKind::Sliding),
        "chunked_attention" => Ok(LayerKind::Chunked),
        "linear_attention" if !is_mamba => Ok(LayerKind::Linear),
        "linear_attention" | "mamba" | "M" => Ok(LayerKind::Mamba),
        "mlp" | "moe" | "-" | "E" => Ok(LayerKind::FeedForward),
        _ => Err(Error::UnknownLayout(format!("layer type `{name}`"))),
    };
    names.iter().map(kind).collect::<Result<_, _>>().map(Some)
}

/// For a config that lists no kinds.
fn kind_by_rule(config: &Config<'_>, layer: u64) -> Result<LayerKind, Error> {
    let ends_a_period = |names| config.size(names).map(|period| (layer + 1).is_multiple_of(period));
    let has_rope = || match config
        .get("no_rope_layers")
        .and_then(|flags| flags.get(layer as usize).map(|flag| *flag != 0))
    {
        Some(flag) => Ok(flag),
        None => ends_a_period("no_rope_layer_interval").map(|ends| !ends),
    };
    let has_window = window(config)?.is_some() && config.flag("use_sliding_window")? != Some(false);
    let (is_other, other) = match config.family {
        "mamba" | "mamba2" | "falcon_mamba" => (true, LayerKind::Mamba),
        "jamba" => (
            Some(layer % config.size("attn_layer_period")?) != config.count("attn_layer_offset")?,
            LayerKind::Mamba,
        ),
        "nemotron_h" | "granitemoehybrid" | "mimo_v2_flash" => {
            return Err(bad("layer_types", "is missing"));
        }
        "qwen3_next" | "qwen3_5" | "qwen3_5_moe" => {
            (!ends_a_period("full_attention_interval")?, LayerKind::Linear)
        }
        "llama4" => {
            (config.get("attention_chunk_size").is_some() && has_rope()?, LayerKind::Chunked)
        }
        _ if !has_window => (false, LayerKind::Sliding),
        "smollm3" => (!has_rope()?, LayerKind::Sliding),
        "qwen2_moe" => (
            layer.is_multiple_of(2) && Some(layer) < config.count("max_window_layers")?,
            LayerKind::Sliding,
        ),
        "qwen2" | "qwen3" | "qwen2_vl" | "qwen2_5_vl" => {
            (Some(layer) >= config.count("max_window_layers")?, LayerKind::Sliding)
        }
        _ => match config.get("sliding_window_pattern").as_deref() {
            Some(Value::String(letters)) => {
                if letters.is_empty() || !letters.trim_matches(['L', 'G']).is_empty() {
                    return Err(bad(
                        "sliding_window_pattern",
                        "is not a number, or letters L and G",
                    ));
                }
                (letters.bytes().cycle().nth(layer as usize) == Some(b'L'), LayerKind::Sliding)
            }
            Some(_) => (!ends_a_period("sliding_window_pattern")?, LayerKind::Sliding),
            None => (true, LayerKind::Sliding),
        },
    };
    Ok(if is_other { other } else { LayerKind::Full })
}

pub(super) fn window(config: &Config<'_>) -> Result<Option<u64>, Error> {
    Ok(config.count("sliding_window")?.filter(|&window| window > 0))
}
