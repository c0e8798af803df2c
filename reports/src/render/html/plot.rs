//! A quantity over time, as a step line in SVG.

use maud::{Markup, html};

use crate::render::duration;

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
pub(super) fn plot(title: &str, points: &[(f64, f64)]) -> Markup {
    let end = points.iter().map(|point| point.0).fold(f64::MIN_POSITIVE, f64::max);
    let top = ceiling(points.iter().map(|point| point.1).fold(0.0, f64::max));
    let x = |seconds: f64| LEFT + seconds / end * (RIGHT - LEFT);
    let y = |value: f64| BOTTOM - value / top * (BOTTOM - TOP);
    let start = format!("M{LEFT} {:.1}", y(points.first().map_or(0.0, |point| point.1)));
    let steps =
        points.iter().map(|&(seconds, value)| format!("H{:.1}V{:.1}", x(seconds), y(value)));
    let line: String = std::iter::once(start).chain(steps).collect();
    html! {
        figure {
            figcaption { (title) }
            svg.plot viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(title) {
                @for share in [0.0, 0.5, 1.0] {
                    @let (value, seconds) = (top * share, end * share);
                    path.grid d={ "M" (LEFT) " " (y(value)) "H" (RIGHT) } {}
                    text x=(LEFT - 6.0) y=(y(value) + 4.0) text-anchor="end" { (value.to_string()) }
                    text x=(x(seconds)) y=(HEIGHT - 6.0) text-anchor="middle" { (duration(seconds)) }
                }
                path.line d=(line) {}
            }
        }
    }
}
