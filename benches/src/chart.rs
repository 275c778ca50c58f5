//! The chart in `docs/`: each headline figure as a ratio to its baseline.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use plotters::prelude::*;

use crate::setup::Setup;

/// In the chart's order.
const HEADLINES: [Headline; 12] = [
    RESTORE,
    ASSEMBLE,
    RECORD,
    CHAT,
    BUDGET,
    LARGE_FILE,
    ENCODE,
    DECODE,
    TRAIN,
    WIDE_LOOKUP,
    NARROW_LOOKUP,
    GZIP,
];
pub(crate) const RESTORE: Headline = Headline("kv-blocks: restore 512 MiB, beside safetensors");
pub(crate) const ASSEMBLE: Headline = Headline("kv-blocks: assemble 512 MiB, beside ENGRAM");
pub(crate) const RECORD: Headline =
    Headline("cache-stats: record on two threads, beside an atomic");
pub(crate) const CHAT: Headline = Headline("token-count: a growing chat, beside the best peer");
pub(crate) const BUDGET: Headline = Headline("token-count: a budget check, beside the best peer");
pub(crate) const LARGE_FILE: Headline = Headline("token-count: a large file, beside the best peer");
pub(crate) const ENCODE: Headline = Headline("setbpe: encode a chunk, beside batched FAST");
pub(crate) const DECODE: Headline = Headline("setbpe: decode a chunk, beside batched FAST");
pub(crate) const TRAIN: Headline = Headline("setbpe: train merges, beside ActionCodec2");
pub(crate) const WIDE_LOOKUP: Headline =
    Headline("sparse-delta: look up at width 512, beside numba");
pub(crate) const NARROW_LOOKUP: Headline =
    Headline("sparse-delta: look up at width 64, beside numba");
pub(crate) const GZIP: Headline = Headline("sparse-delta: a gzip batch, beside its original");

#[derive(Clone, Copy)]
pub(crate) struct Headline(&'static str);

thread_local!(static MEASURED: std::cell::RefCell<BTreeMap<&'static str, f64>> = Default::default());

impl Headline {
    /// Of several cases, the chart has the least ratio.
    pub(crate) fn note(self, ratio: f64) {
        MEASURED.with_borrow_mut(|all| {
            let least = all.entry(self.0).or_insert(ratio);
            *least = least.min(ratio);
        });
    }
}

/// Adds this process's headlines to those of earlier suites, and draws them once there are all.
pub(crate) fn update(setup: &Setup) -> Result<()> {
    let (measured, saved) = (MEASURED.take(), setup.data.join("headlines.json"));
    if measured.is_empty() {
        return Ok(());
    }
    let mut all: BTreeMap<String, f64> =
        serde_json::from_slice(&fs::read(&saved).unwrap_or("{}".into()))?;
    all.extend(measured.into_iter().map(|(name, ratio)| (name.into(), ratio)));
    fs::create_dir_all(&setup.data)?;
    fs::write(saved, serde_json::to_vec(&all)?)?;
    let ratios: Vec<_> =
        HEADLINES.iter().filter_map(|headline| all.get(headline.0).copied()).collect();
    match HEADLINES.len() - ratios.len() {
        0 => draw(&setup.root.join("docs/performance.svg"), &ratios)?,
        missing => println!(
            "docs/performance.svg is drawn once {missing} more of its figures are measured"
        ),
    }
    Ok(())
}

fn draw(path: &std::path::Path, ratios: &[f64]) -> Result<()> {
    let page = SVGBackend::new(path, (860, 440)).into_drawing_area();
    page.fill(&WHITE)?;
    let (last, font) = (ratios.len() - 1, ("sans-serif", 16));
    let (least, most) =
        ratios.iter().fold((1f64, 1f64), |(a, b), &ratio| (a.min(ratio), b.max(ratio)));
    let mut chart = ChartBuilder::on(&page)
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(380)
        .build_cartesian_2d((least / 1.5..most * 2.0).log_scale(), (0..last).into_segmented())?;
    let name = |row: &SegmentValue<usize>| match row {
        SegmentValue::CenterOf(row) => HEADLINES[last - row].0.into(),
        _ => String::new(),
    };
    chart
        .configure_mesh()
        .disable_y_mesh()
        .x_max_light_lines(0)
        .label_style(font)
        .y_labels(ratios.len())
        .y_label_formatter(&name)
        .x_label_formatter(&|ratio| format!("{ratio}x"))
        .x_desc("Times as fast as the baseline, in the worst case of its suite")
        .draw()?;
    for (row, &ratio) in ratios.iter().rev().enumerate() {
        let corners = [(1.0, SegmentValue::Exact(row)), (ratio, SegmentValue::Exact(row + 1))];
        let mut bar = Rectangle::new(corners, RGBColor(194, 65, 12).filled());
        bar.set_margin(6, 6, 0, 0);
        let label = Text::new(format!("{ratio:.*}x", usize::from(ratio < 10.0)), (6, -6), font);
        chart.draw_series([bar])?;
        chart.draw_series([
            EmptyElement::at((ratio.max(1.0), SegmentValue::CenterOf(row))) + label
        ])?;
    }
    Ok(page.present()?)
}
