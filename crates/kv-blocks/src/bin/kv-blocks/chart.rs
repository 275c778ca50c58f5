//! Hit rate by capacity, as an SVG. No text in it comes from the user.

const LEFT: f64 = 64.0;
const RIGHT: f64 = 600.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 340.0;
const COLOURS: [&str; 2] = ["#c2410c", "#475569"];

/// Each curve has a name and, for the same capacities, hit rates.
pub(crate) fn draw(curves: &[(&str, Vec<(u64, f64)>)]) -> String {
    let points = || curves.iter().flat_map(|(_, points)| points);
    let log = |capacity: u64| (capacity.max(1) as f64).log10();
    let first_decade = points().map(|point| log(point.0)).fold(f64::MAX, f64::min).floor();
    let last_decade = points().map(|point| log(point.0)).fold(first_decade + 1.0, f64::max).ceil();
    let highest = (points().map(|point| point.1).fold(0.01, f64::max) * 20.0).ceil() / 20.0;
    let x = |log: f64| LEFT + (RIGHT - LEFT) * (log - first_decade) / (last_decade - first_decade);
    let y = |rate: f64| BOTTOM - (BOTTOM - TOP) * rate / highest;
    let label = |x: f64, y: f64, anchor: &str, colour: &str, text: &str| {
        format!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        )
    };
    let grid_line = |path: String| format!(r##"<path d="{path}" stroke="#e2e8f0"/>"##);

    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 400" font-family="sans-serif" font-size="13">"#.into(),
        r#"<rect width="640" height="400" fill="white"/>"#.into(),
        label(LEFT, TOP - 16.0, "start", "black", "Hit rate"),
        label((LEFT + RIGHT) / 2.0, BOTTOM + 44.0, "middle", "black", "Capacity in blocks"),
    ];
    for rate in (0..=5).map(|step| highest * f64::from(step) / 5.0) {
        parts.push(grid_line(format!("M{LEFT} {:.1}H{RIGHT}", y(rate))));
        parts.push(label(
            LEFT - 8.0,
            y(rate) + 4.0,
            "end",
            "black",
            &format!("{:.0}%", 100.0 * rate),
        ));
    }
    for decade in (first_decade as i32..=last_decade as i32).map(f64::from) {
        parts.push(grid_line(format!("M{:.1} {TOP}V{BOTTOM}", x(decade))));
        parts.push(label(
            x(decade),
            BOTTOM + 20.0,
            "middle",
            "black",
            &10f64.powf(decade).to_string(),
        ));
    }
    for (row, ((name, points), colour)) in (1..).zip(curves.iter().zip(COLOURS)) {
        let mut places: Vec<_> =
            points.iter().map(|&(capacity, rate)| (x(log(capacity)), y(rate))).collect();
        places.sort_by(|a, b| a.0.total_cmp(&b.0));
        let line: Vec<_> = places.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        parts.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
            line.join(" ")
        ));
        parts.extend(
            places.iter().map(|(x, y)| {
                format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}"/>"#)
            }),
        );
        parts.push(label(LEFT + 12.0, TOP + 20.0 * f64::from(row), "start", colour, name));
    }
    parts.join("\n") + "\n</svg>\n"
}
