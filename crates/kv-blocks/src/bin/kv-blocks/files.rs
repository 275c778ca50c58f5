//! The commands on files and folders.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use indicatif::{HumanBytes, ProgressBar};
use kindling_tensor::{Backend, HostView};
use kv_blocks::maintenance::{self, Usage};
use kv_blocks::{FloatType, Kv, eng};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use crate::{Report, progress_bar};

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
    Ok(Report { text, json, is_failure: false })
}

fn inspect_file(path: &Path) -> Result<Report> {
    let eng::Summary { geometry, tokens, compression, has_checksum, metadata, .. } =
        eng::inspect(path)?;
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
    Ok(Report { text, json: fields.into_iter().collect(), is_failure: false })
}

pub(crate) fn verify(path: &Path) -> Result<Report> {
    let bar = progress_bar();
    let faults = maintenance::verify(path, advance(&bar))?;
    let blocks = bar.position() as usize;
    let lacks_checksum = eng::inspect(path).is_ok_and(|summary| !summary.has_checksum);
    let note =
        if lacks_checksum { "; it has no checksum, so only its form was checked" } else { "" };
    let faults: Vec<_> = faults.iter().map(ToString::to_string).collect();
    let summary =
        format!("{} of {blocks} blocks are sound{note}", blocks.saturating_sub(faults.len()));
    Ok(Report {
        text: [faults.as_slice(), &[summary]].concat().join("\n"),
        json: json!({"blocks": blocks, "faults": faults, "checksums": note.is_empty()}),
        is_failure: !faults.is_empty(),
    })
}

pub(crate) fn collect_garbage(folder: &Path, max_bytes: Option<u64>) -> Result<Report> {
    let deleted =
        describe(maintenance::collect_garbage(folder, max_bytes, advance(&progress_bar()))?);
    let left = describe(maintenance::inspect(folder)?.total);
    Ok(Report {
        text: format!("deleted {}; {} left", deleted.0, left.0),
        json: json!({"deleted": deleted.1, "left": left.1}),
        is_failure: false,
    })
}

pub(crate) fn export(file: &Path, output: &Path) -> Result<Report> {
    let device = Backend::Flex.device().context("feature `cli` turns on `flex`")?;
    let (Kv { keys, values }, _) = eng::load(file, &device)?;
    ensure!(
        output.canonicalize().ok() != Some(file.canonicalize()?),
        "the output would overwrite {}",
        file.display()
    );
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
    safetensors::serialize_to_file(tensors, None, output)
        .with_context(|| output.display().to_string())?;
    Ok(Report {
        text: format!(
            "keys {:?} and values {:?}, in {}",
            keys.shape(),
            values.shape(),
            keys.dtype()
        ),
        json: json!({"keys": keys.shape(), "values": values.shape(), "dtype": keys.dtype().to_string()}),
        is_failure: false,
    })
}
