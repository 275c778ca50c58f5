//! Which kind each layer is, and what it keeps.

use serde_json::Value;

use super::config::{Config, bad};
use crate::Error;

const LAYERS: &str = "num_hidden_layers|n_layer|n_layers|num_layers";
const HEADS: &str = "num_attention_heads|n_head|n_heads|num_heads|attention_heads";
const HIDDEN: &str = "hidden_size|n_embd|n_embed|d_model";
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
    kinds
        .into_iter()
        .enumerate()
        .map(|(number, kind)| layer(&config.of_layer(number), kind))
        .collect()
}

fn listed_kinds(config: &Config<'_>) -> Result<Option<Vec<LayerKind>>, Error> {
    const LISTS: &str =
        "layer_types|layers_block_type|hybrid_override_pattern|hybrid_layer_pattern";
    let names: Vec<String> = match config.get(LISTS) {
        None => return Ok(None),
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
        .and_then(|flags| flags.get(layer as usize).cloned())
    {
        Some(flag) => Ok(flag != 0),
        None => ends_a_period("no_rope_layer_interval").map(|ends| !ends),
    };
    let has_window = window(config)?.is_some() && config.flag("use_sliding_window") != Some(false);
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
        _ => match config.get("sliding_window_pattern") {
            Some(Value::String(letters)) => {
                (letters.bytes().cycle().nth(layer as usize) == Some(b'L'), LayerKind::Sliding)
            }
            Some(_) => (!ends_a_period("sliding_window_pattern")?, LayerKind::Sliding),
            None => (true, LayerKind::Sliding),
        },
    };
    Ok(if is_other { other } else { LayerKind::Full })
}

fn window(config: &Config<'_>) -> Result<Option<u64>, Error> {
    Ok(config.count("sliding_window")?.filter(|&window| window > 0))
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
    let (mut heads, mut key, mut value) = (
        config.optional("num_key_value_heads")?,
        config.optional("head_dim")?,
        config.optional("v_head_dim")?,
    );
    match (config.family, kind) {
        ("falcon", _) if config.flag("new_decoder_architecture") == Some(true) => {
            heads = config.optional("num_kv_heads")?
        }
        ("gemma4", LayerKind::Full) if config.get("per_layer_config").is_none() => {
            let is_narrowed = config.flag("attention_k_eq_v") == Some(true);
            heads =
                config.optional("num_global_key_value_heads")?.filter(|_| is_narrowed).or(heads);
            key = config.optional("global_head_dim")?.or(key);
        }
        ("mimo_v2_flash", LayerKind::Sliding) => {
            heads = config.optional("swa_num_key_value_heads")?.or(heads.map(|heads| 2 * heads));
            (key, value) = (
                config.optional("swa_head_dim")?.or(key),
                config.optional("swa_v_head_dim")?.or(value),
            );
        }
        ("mpt", _) => match config.get("attn_config").unwrap_or_default() {
            own if own["attn_type"] == "multiquery_attention" => heads = Some(1),
            own if own["attn_type"] == "grouped_query_attention" => {
                let given =
                    own["kv_n_heads"].as_u64().filter(|heads| (1..=1 << 20).contains(heads));
                heads = Some(given.ok_or_else(|| bad("kv_n_heads", "is missing"))?);
            }
            _ => {}
        },
        _ if config.flag("multi_query") == Some(true) => heads = Some(1),
        _ => {}
    }
    let key = key.map_or_else(|| Ok::<_, Error>(config.size(HIDDEN)? / config.size(HEADS)?), Ok)?;
    if key == 0 {
        return Err(bad(HIDDEN, "is less than the heads"));
    }
    Ok((heads.map_or_else(|| config.size(HEADS), Ok)?, key + value.unwrap_or(key)))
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
    let (state, kernel) = (
        config.size("mamba_d_state|ssm_state_size|state_size")?,
        config.size("mamba_d_conv|conv_kernel")?,
    );
    let expanded = || Ok::<_, Error>(config.size("mamba_expand|expand")? * config.size(HIDDEN)?);
    let Some(heads) = config.optional("mamba_num_heads|mamba_n_heads|num_heads")? else {
        // In a pure Mamba, the saved size wins over `expand`. In Jamba, it is the MLP's.
        let given = config.optional("intermediate_size")?.filter(|_| config.family != "jamba");
        let inner = given.map_or_else(expanded, Ok)?;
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
