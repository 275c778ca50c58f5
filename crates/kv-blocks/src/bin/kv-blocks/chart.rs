//! Hit rate by capacity, as an SVG.

use anyhow::Result;
use plotters::prelude::*;

const COLOURS: [RGBColor; 2] = [RGBColor(194, 65, 12), RGBColor(71, 85, 105)];

/// Each curve has a name and, for the same capacities, hit rates.
pub(crate) fn draw(curves: &[(&str, Vec<(u64, f64)>)]) -> Result<String> {
    let place = |&(capacity, rate): &(u64, f64)| (capacity.max(1) as f64, 100.0 * rate);
    let places = || curves.iter().flat_map(|(_, points)| points).map(place);
    let least = places().map(|place| place.0).fold(f64::MAX, f64::min);
    let (most, highest) = places().fold((1f64, 1f64), |a, b| (a.0.max(b.0), a.1.max(b.1)));

    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (640, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .margin(24)
        .set_left_and_bottom_label_area_size(44)
        .build_cartesian_2d((least / 2.0..most * 2.0).log_scale(), 0.0..highest * 1.1)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_labels(5)
        .x_desc("Capacity in blocks")
        .y_desc("Hit rate, %")
        .x_label_formatter(&|capacity| format!("{capacity:.0}"))
        .draw()?;
    for ((name, points), colour) in curves.iter().zip(COLOURS) {
        let (mut places, pen): (Vec<_>, _) =
            (points.iter().map(place).collect(), colour.filled().stroke_width(2));
        places.sort_by(|a, b| a.0.total_cmp(&b.0));
        chart
            .draw_series(LineSeries::new(places, pen).point_size(3))?
            .label(*name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], pen));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).draw()?;
    page.present()?;
    drop((chart, page));
    Ok(svg)
}
