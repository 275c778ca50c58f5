//! Which kind each layer is.

use serde_json::Value;

use super::config::{Config, bad};
use crate::Error;

const LAYERS: &str = "num_hidden_layers";
pub(super) const MAMBA_STATE: &str = "mamba_d_state|ssm_state_size|state_size";
const PATTERN: &str = "sliding_window_pattern";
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
        None => {
            let layers = config.size(LAYERS)?.min(MAX_LAYERS + 1);
            (0..)
                .zip(config.by_layer(layers as usize))
                .map(|(layer, own)| kind_by_rule(config, &own, layer))
                .collect::<Result<_, _>>()?
        }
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
    let key = match config.get("layer_types") {
        Some(_) => "layer_types",
        None => "hybrid_override_pattern",
    };
    let names: Vec<String> = match config.get(key) {
        None => return Ok(None),
        Some(list)
            if list.as_array().map(Vec::len).or(list.as_str().map(str::len))
                > Some(MAX_LAYERS as usize) =>
        {
            return Err(config.bad(key, "has over 4,096 layers"));
        }
        Some(Value::String(letters)) => letters.chars().map(String::from).collect(),
        Some(Value::Array(names)) => names
            .iter()
            .map(|name| name.as_str().map_or_else(|| name.to_string(), Into::into))
            .collect(),
        Some(_) => return Err(config.bad(key, "is not a list")),
    };
    if config.optional(LAYERS)?.is_some_and(|layers| layers != names.len() as u64) {
        let problem = format!("differs from the {} layers that are listed", names.len());
        return Err(config.bad(LAYERS, &problem));
    }
    let is_mamba = config.get(MAMBA_STATE).is_some();
    let is_linear = config.get("linear_key_head_dim").is_some();
    let kind = |name: &String| match name.as_str() {
        "full_attention"
        | "attention"
        | "indexed_attention"
        | "deepseek_sparse_attention"
        | "*" => Ok(LayerKind::Full),
        "sliding_attention" => Ok(LayerKind::Sliding),
        "chunked_attention" => Ok(LayerKind::Chunked),
        "linear_attention" | "mamba" if is_linear => Ok(LayerKind::Linear),
        "linear_attention" | "mamba" | "M" if is_mamba => Ok(LayerKind::Mamba),
        "mlp" | "moe" | "-" | "E" if config.family == "nemotron_h" => Ok(LayerKind::FeedForward),
        _ => Err(Error::UnknownLayout(format!(
            "layer type `{name}`, in model type `{}`",
            config.family
        ))),
    };
    names.iter().map(kind).collect::<Result<_, _>>().map(Some)
}

/// For a config that lists no kinds. `own` is the config as this layer sees it.
fn kind_by_rule(config: &Config<'_>, own: &Config<'_>, layer: u64) -> Result<LayerKind, Error> {
    let ends_a_period = |names| config.size(names).map(|period| (layer + 1).is_multiple_of(period));
    let has_rope = || match config
        .get("no_rope_layers")
        .and_then(|flags| flags.get(layer as usize).map(|flag| *flag != 0 && *flag != false))
    {
        Some(flag) => Ok(flag),
        None => ends_a_period("no_rope_layer_interval").map(|ends| !ends),
    };
    let has_window = window(config)?.is_some();
    let (is_other, other) = match config.family {
        "mamba" | "mamba2" | "falcon_mamba" | "granitemoehybrid" => (true, LayerKind::Mamba),
        "jamba" => (
            Some(layer % config.size("attn_layer_period")?) != config.count("attn_layer_offset")?,
            LayerKind::Mamba,
        ),
        "qwen3_next" | "qwen3_5" | "qwen3_5_moe" => {
            (!ends_a_period("full_attention_interval")?, LayerKind::Linear)
        }
        "llama4" => {
            (config.get("attention_chunk_size").is_some() && has_rope()?, LayerKind::Chunked)
        }
        "mimo_v2_flash" => (layer > 0 && !(layer + 1).is_multiple_of(6), LayerKind::Sliding),
        "smollm3" => {
            (has_window && config.flag("use_sliding_window")? && !has_rope()?, LayerKind::Sliding)
        }
        "qwen2_moe" => (
            has_window
                && layer.is_multiple_of(2)
                && Some(layer) < config.count("max_window_layers")?,
            LayerKind::Sliding,
        ),
        "qwen2" | "qwen3" | "qwen2_vl" | "qwen2_5_vl" => {
            (has_window && Some(layer) >= config.count("max_window_layers")?, LayerKind::Sliding)
        }
        "ministral" => (has_window, LayerKind::Sliding),
        "deepseek_v32" => (false, LayerKind::Sliding),
        _ if config.get(PATTERN).is_some() => {
            (has_window && slides_by_pattern(config, layer)?, LayerKind::Sliding)
        }
        // A family with no rule of its own leaves the choice to transformers' cache.
        _ if window(own)?.is_some() => (true, LayerKind::Sliding),
        _ => (own.get("attention_chunk_size").is_some(), LayerKind::Chunked),
    };
    Ok(if is_other { other } else { LayerKind::Full })
}

/// The pattern is a period that ends in a full layer. EXAONE 4 may spell it in letters instead, for
/// local and global layers, and its last layer is then always global.
fn slides_by_pattern(config: &Config<'_>, layer: u64) -> Result<bool, Error> {
    let letters = match config.get(PATTERN) {
        Some(Value::String(letters)) if config.family == "exaone4" => letters,
        _ => return Ok(!(layer + 1).is_multiple_of(config.size(PATTERN)?)),
    };
    if letters.is_empty() || !letters.trim_matches(['L', 'G']).is_empty() {
        return Err(bad(PATTERN, "is not a number, or letters L and G"));
    }
    let is_last = layer + 1 == config.size(LAYERS)?;
    Ok(!is_last && letters.as_bytes()[layer as usize % letters.len()] == b'L')
}

/// The positions that a sliding layer attends to, its own among them.
pub(super) fn window(config: &Config<'_>) -> Result<Option<u64>, Error> {
    let is_turned_off = config.family.starts_with("qwen")
        && config.get("use_sliding_window").is_some()
        && !config.flag("use_sliding_window")?;
    if is_turned_off {
        return Ok(None);
    }
    if let Some(earlier_positions) = config.count("sliding_window_size")? {
        return Ok(Some(earlier_positions + 1));
    }
    let window = config.count("sliding_window")?.filter(|&window| window > 0);
    // Attention that looks both ways has half of its window on either side.
    Ok(match config.get("use_bidirectional_attention") {
        Some(Value::Bool(true)) => window.map(|window| window / 2),
        Some(Value::String(tokens)) if tokens == "all" => window.map(|window| window / 2 + 1),
        _ => window,
    })
}
