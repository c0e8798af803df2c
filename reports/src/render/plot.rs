//! A quantity over time, as a step line in SVG.

use std::fmt::{self, Write};

use super::duration;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 180.0;
const LEFT: f64 = 44.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 24.0;

/// A round number of at least `value` whose half is whole.
fn ceiling(value: f64) -> f64 {
    let power = 10f64.powf(value.max(1.0).log10().floor());
    [2.0, 4.0, 6.0, 8.0, 10.0]
        .map(|step| step * power)
        .into_iter()
        .find(|&top| top >= value)
        .unwrap_or(value)
}

/// Each point is a time in seconds and the value from then on.
pub(super) fn plot(out: &mut String, title: &str, points: &[(f64, f64)]) -> fmt::Result {
    let end = points.iter().map(|point| point.0).fold(f64::MIN_POSITIVE, f64::max);
    let top = ceiling(points.iter().map(|point| point.1).fold(0.0, f64::max));
    let x = |seconds: f64| LEFT + seconds / end * (RIGHT - LEFT);
    let y = |value: f64| BOTTOM - value / top * (BOTTOM - TOP);
    write!(out, r#"<figure><figcaption>{title}</figcaption>"#)?;
    write!(
        out,
        r#"<svg class="plot" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">"#
    )?;
    for share in [0.0, 0.5, 1.0] {
        let (value, seconds) = (top * share, end * share);
        write!(out, r#"<path class="grid" d="M{LEFT} {:.1}H{RIGHT}"/>"#, y(value))?;
        write!(
            out,
            r#"<text x="{}" y="{:.1}" text-anchor="end">{value}</text>"#,
            LEFT - 6.0,
            y(value) + 4.0
        )?;
        write!(
            out,
            r#"<text x="{:.1}" y="{}" text-anchor="middle">{}</text>"#,
            x(seconds),
            HEIGHT - 6.0,
            duration(seconds)
        )?;
    }
    write!(
        out,
        r#"<path class="line" d="M{LEFT} {:.1}"#,
        y(points.first().map_or(0.0, |point| point.1))
    )?;
    points
        .iter()
        .try_for_each(|&(seconds, value)| write!(out, "H{:.1}V{:.1}", x(seconds), y(value)))?;
    writeln!(out, r#""/></svg></figure>"#)
}
