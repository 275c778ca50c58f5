//! The commands on files and folders.

use std::path::Path;

use anyhow::{Context, Result};

use indicatif::{HumanBytes, ProgressBar};
use kindling_cli::{Output, Report, progress_bar};
use kindling_tensor::{Backend, HostView};
use kv_blocks::maintenance::{self, Usage};
use kv_blocks::{FloatType, Kv, eng};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

fn describe(usage: Usage) -> (String, Value) {
    (
        format!("{} blocks, {}", usage.blocks, HumanBytes(usage.bytes)),
        json!({"blocks": usage.blocks, "bytes": usage.bytes}),
    )
}

fn advance(bar: &ProgressBar) -> impl Fn(usize) + Sync {
    move |blocks| {
        bar.set_length(blocks as u64);
        bar.inc(1);
    }
}

pub(crate) fn inspect(path: &Path) -> Result<Report> {
    if !path.is_dir() {
        return inspect_file(path);
    }
    let contents = maintenance::inspect(path)?;
    let ((mut text, mut json), unreachable) =
        (describe(contents.total), describe(contents.unreachable));
    json["models"] = json!({});
    for (model, usage) in contents.by_model {
        let (line, object) = describe(usage);
        text += &format!("\n  {model:?}: {line}");
        json["models"][model] = object;
    }
    text += &format!("\n  unreachable: {}", unreachable.0);
    json["unreachable"] = unreachable.1;
    Report::new(text, json)
}

fn inspect_file(path: &Path) -> Result<Report> {
    let eng::Summary { geometry, tokens, compression, has_checksum, mut metadata, .. } =
        eng::inspect(path)?;
    // A fingerprint or a block's tokens would fill the screen.
    for value in metadata.extra.values_mut().filter(|value| value.len() > 200) {
        *value = format!("({} bytes)", value.len());
    }
    let fields = [
        ("model_id", json!(metadata.model_id)),
        ("compression", json!(compression)),
        ("dtype", json!(geometry.dtype.to_string())),
        ("layers", json!(geometry.layers)),
        ("kv_heads", json!(geometry.kv_heads)),
        ("tokens", json!(tokens)),
        ("key_dim", json!(geometry.key_dim)),
        ("value_dim", json!(geometry.value_dim)),
        ("has_checksum", json!(has_checksum)),
        ("created_at", json!(metadata.created_at)),
        ("agent_id", json!(metadata.agent_id)),
        ("cache_id", json!(metadata.cache_id)),
        ("parent_cache_id", json!(metadata.parent_cache_id)),
        ("block_index", json!(metadata.block_index)),
        ("extra", json!(metadata.extra)),
    ];
    // Values stay JSON in the text too, so that a file's strings cannot drive the terminal.
    let text = fields.each_ref().map(|(name, value)| format!("{name:<17}{value}")).join("\n");
    Report::new(text, fields.into_iter().collect::<Value>())
}

pub(crate) fn verify(path: &Path) -> Result<Report> {
    let bar = progress_bar("blocks", 0);
    let faults = maintenance::verify(path, advance(&bar))?;
    let blocks = bar.position() as usize;
    let lacks_checksum = eng::inspect(path).is_ok_and(|summary| !summary.has_checksum);
    let note =
        if lacks_checksum { "; it has no checksum, so only its form was checked" } else { "" };
    let faults: Vec<_> = faults.iter().map(ToString::to_string).collect();
    let summary =
        format!("{} of {blocks} blocks are sound{note}", blocks.saturating_sub(faults.len()));
    let json = json!({"blocks": blocks, "faults": faults, "checksums": note.is_empty()});
    Ok(Report::new(summary, json)?.with_problems(faults))
}

pub(crate) fn collect_garbage(folder: &Path, max_bytes: Option<u64>) -> Result<Report> {
    let deleted = describe(maintenance::collect_garbage(
        folder,
        max_bytes,
        advance(&progress_bar("blocks", 0)),
    )?);
    let left = describe(maintenance::inspect(folder)?.total);
    Report::new(
        format!("deleted {}; {} left", deleted.0, left.0),
        json!({"deleted": deleted.1, "left": left.1}),
    )
}

pub(crate) fn export(file: &Path, output: &Path) -> Result<Report> {
    let output = Output::new(output, [file])?;
    let device = Backend::Flex.device().context("feature `cli` turns on `flex`")?;
    let (Kv { keys, values }, _) = eng::load(file, &device)?;
    let (keys, values) = (HostView::read(&keys)?, HostView::read(&values)?);
    let dtype = match keys.dtype() {
        FloatType::F32 => Dtype::F32,
        FloatType::F16 => Dtype::F16,
        FloatType::BF16 => Dtype::BF16,
    };
    let mut tensors = Vec::new();
    for (name, view) in [("keys", &keys), ("values", &values)] {
        tensors.push((
            name,
            TensorView::new(
                dtype,
                view.shape().into(),
                view.as_bytes().context("a loaded tensor is row-major")?,
            )?,
        ));
    }
    let name = output.path().display().to_string();
    output.write_at(|path| safetensors::serialize_to_file(tensors, None, path).context(name))?;
    Report::new(
        format!("keys {:?} and values {:?}, in {}", keys.shape(), values.shape(), keys.dtype()),
        json!({"keys": keys.shape(), "values": values.shape(), "dtype": keys.dtype().to_string()}),
    )
}
