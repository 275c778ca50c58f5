//! An episode against its reconstruction, as an SVG.

use anyhow::Result;
use plotters::prelude::*;

const PANEL_HEIGHT: u32 = 110;
const PENS: [(RGBColor, u32); 2] = [(RGBColor(148, 163, 184), 3), (RGBColor(194, 65, 12), 1)];

/// A panel for each dimension, with the first of `episodes` in grey under the second.
pub(crate) fn draw(dimensions: usize, names: &[String], episodes: [&[f64]; 2]) -> Result<String> {
    let (mut svg, steps) = (String::new(), episodes[0].len() / dimensions);
    let size = (800, 30 + PANEL_HEIGHT * dimensions as u32);
    let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    page.fill(&WHITE)?;
    let title = format!("{steps} steps: recorded (grey) and decoded (orange)");
    let panels = page.titled(&title, ("sans-serif", 16))?.split_evenly((dimensions, 1));
    for (dimension, panel) in panels.into_iter().enumerate() {
        let curves =
            episodes.map(|episode| episode.iter().skip(dimension).step_by(dimensions).copied());
        let values = curves.clone().into_iter().flatten();
        let (low, high) = values
            .fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
        // A constant dimension needs an axis too.
        let margin = ((high - low) / 20.0).max(1e-6 * high.abs()).max(1e-9);
        let mut chart = ChartBuilder::on(&panel)
            .margin(8)
            .x_label_area_size(16)
            .y_label_area_size(90)
            .build_cartesian_2d(0..steps.max(2) - 1, low - margin..high + margin)?;
        let name =
            names.get(dimension).cloned().unwrap_or_else(|| format!("dimension {dimension}"));
        chart.configure_mesh().disable_mesh().y_labels(4).y_desc(name).draw()?;
        for (curve, (colour, width)) in curves.into_iter().zip(PENS) {
            chart.draw_series(LineSeries::new(curve.enumerate(), colour.stroke_width(width)))?;
        }
    }
    page.present()?;
    drop(page);
    Ok(svg)
}
