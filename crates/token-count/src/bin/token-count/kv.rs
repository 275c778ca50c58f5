//! `kv`.

use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use kindling_cli::Report;
use serde_json::json;
use token_count::{KvDtype, KvLayout, Serving};

use crate::ModelOptions;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    model: ModelOptions,
    /// Tokens in each sequence
    #[arg(long, value_name = "N", required_unless_present = "gib")]
    tokens: Option<u64>,
    /// Find the most tokens that fit in so many GiB, on all devices together
    #[arg(long, value_name = "G", conflicts_with = "tokens")]
    gib: Option<f64>,
    /// f32, f16, bf16, fp8, q8_0 or q4_0
    #[arg(long, default_value = "bf16")]
    dtype: KvDtype,
    /// Sequences
    #[arg(long, value_name = "N", default_value = "1")]
    batch: u32,
    /// Round each layer's tokens up to blocks of this many
    #[arg(long, value_name = "N", default_value = "1")]
    block_size: u32,
    /// Devices that share the heads
    #[arg(long, value_name = "N", default_value = "1")]
    tensor_parallel: u32,
    /// Keep every token in sliding and chunked layers too, as some engines do
    #[arg(long)]
    no_windows: bool,
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let &Options { dtype, batch, block_size, tensor_parallel, .. } = options;
    let serving =
        Serving { dtype, batch, block_size, tensor_parallel, honor_windows: !options.no_windows };
    let layout = KvLayout::load(options.model.model()?)?;
    let tokens = match options.gib {
        Some(gib) => {
            ensure!(gib >= 0.0 && gib.is_finite(), "--gib must be a number of 0 or more");
            layout.tokens_within((gib * f64::from(1 << 30)) as u64, serving)?
        }
        None => options.tokens,
    };
    let memory = layout.memory(tokens.unwrap_or(u64::MAX), serving)?;
    let mut object = json!(memory);
    object["tokens"] = tokens.into();

    let line = |layers: usize, name: &str, bytes: u64| {
        format!("{layers:>6}  {name:<14}{:>12}{bytes:>16}\n", HumanBytes(bytes).to_string())
    };
    let mut text = format!("layers  kind{:>22}{:>16}\n", "size", "bytes");
    for entry in &memory.breakdown {
        text += &line(entry.layers, json!(entry.kind).as_str().unwrap_or_default(), entry.bytes);
    }
    let layers = memory.breakdown.iter().map(|entry| entry.layers).sum();
    text += &line(layers, "total", memory.bytes);
    if tensor_parallel > 1 {
        text += &line(layers, "each device", memory.bytes_per_device);
    }
    if options.gib.is_some() {
        text += &format!(
            "{} tokens fit in each sequence\n",
            tokens.map_or("any number of".into(), |tokens| tokens.to_string())
        );
    }
    Report::verbatim(text, object)
}
