//! The results as an SVG chart: for each group a bar to its geometric mean, a dot for each case, and its target.

use crate::compare::{GroupResult, Row, geometric_mean};

const WIDTH: f64 = 760.0;
const LEFT: f64 = 150.0;
const RIGHT: f64 = 700.0;
const TOP: f64 = 60.0;
const ROW_HEIGHT: f64 = 28.0;
/// The axis is logarithmic, and runs over these powers of two.
const OCTAVES: (i32, i32) = (-1, 5);

fn x(ratio: f64) -> f64 {
    let (low, high) = (f64::from(OCTAVES.0), f64::from(OCTAVES.1));
    (LEFT + (ratio.log2().clamp(low, high) - low) / (high - low) * (RIGHT - LEFT)).round()
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{words}</text>"#)
}

fn upright(x: f64, top: f64, bottom: f64, colour: &str, width: u32) -> String {
    format!(r#"<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>"#)
}

pub fn render(results: &[GroupResult]) -> String {
    let bottom = TOP + ROW_HEIGHT * results.len() as f64;
    let height = bottom + 30.0;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        text(WIDTH / 2.0, 22.0, "middle", "Weft's speed over the best peer of each case"),
        text(WIDTH / 2.0, 42.0, "middle", "bar: geometric mean; dot: one case; red mark: target"),
    ];
    for ratio in (OCTAVES.0..=OCTAVES.1).map(|octave| 2f64.powi(octave)) {
        parts.push(upright(x(ratio), TOP, bottom, if ratio == 1.0 { "#333" } else { "#ddd" }, 1));
        parts.push(text(x(ratio), bottom + 18.0, "middle", &format!("{ratio}x")));
    }
    for (index, result) in results.iter().enumerate() {
        let middle = TOP + ROW_HEIGHT * (index as f64 + 0.5);
        parts.push(text(LEFT - 10.0, middle + 4.0, "end", &result.plan.title()));
        if let Some(mean) = geometric_mean(&result.rows) {
            parts.push(format!(r##"<path d="M{} {middle}H{}" stroke="#9cc3e6" stroke-width="18"/>"##, x(1.0), x(mean)));
            parts.push(text(WIDTH - 10.0, middle + 4.0, "end", &format!("{mean:.1}x")));
        }
        let mark = |target| upright(x(target), middle - 12.0, middle + 12.0, "#c0392b", 2);
        parts.extend(result.plan.group.target.map(mark));
        let dot = |ratio| format!(r##"<circle cx="{}" cy="{middle}" r="3" fill="#1f4e79" opacity=".7"/>"##, x(ratio));
        parts.extend(result.rows.iter().filter_map(Row::ratio).map(dot));
    }
    parts.push("</svg>\n".into());
    parts.join("\n")
}
