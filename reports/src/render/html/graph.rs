//! A control-flow graph in SVG: blocks in a column, jumps ahead on the right and back on the left.
//!
//! Blocks stand in reverse postorder, so only the edges that close a cycle point up, and no edge
//! ever crosses a block.

use std::collections::BTreeMap;

use maud::{Markup, html};

const MOST_EDGES: usize = 200;
const ROW: usize = 44;
const BOX_WIDTH: usize = 84;
const BOX_HEIGHT: usize = 24;

/// The row of each block. The first edge starts at the entry.
fn rows(edges: &[(String, String)]) -> BTreeMap<&str, usize> {
    let (mut rows, mut finished) = (BTreeMap::new(), Vec::new());
    for (root, _) in edges {
        let mut stack =
            Vec::from_iter(rows.insert(root.as_str(), 0).is_none().then_some(root.as_str()));
        let mut tree = Vec::new();
        while let Some(&block) = stack.last() {
            match edges
                .iter()
                .rev()
                .find(|(from, to)| from == block && !rows.contains_key(to.as_str()))
            {
                Some((_, next)) => {
                    rows.insert(next, 0);
                    stack.push(next);
                }
                None => tree.extend(stack.pop()),
            }
        }
        finished.extend(tree.into_iter().rev());
    }
    finished.into_iter().zip(0..).collect()
}

pub(super) fn graph(edges: &[(String, String)]) -> Markup {
    if edges.len() > MOST_EDGES {
        return html! { p { "The graph has " (edges.len()) " edges, too many to draw." } };
    }
    let rows = rows(edges);
    let bulge = |from: usize, to: usize| 24 + 10 * from.abs_diff(to).min(14);
    let spans = || edges.iter().map(|(from, to)| (rows[from.as_str()], rows[to.as_str()]));
    let left = spans().map(|(from, to)| bulge(from, to)).max().unwrap_or(0);
    let (right, middle) = (left + BOX_WIDTH, left + BOX_WIDTH / 2);
    let (width, height) = (right + left, rows.len() * ROW);
    let centre = |row: usize| row * ROW + ROW / 2;
    let arrow = |(from, to): (usize, usize)| {
        let (start, end) = (centre(from) + 5, centre(to) - 5);
        let (class, path, head) = if to == from + 1 {
            let tip = centre(to) - BOX_HEIGHT / 2;
            ("ahead", format!("M{middle} {start}V{tip}"), format!("M{middle} {tip}l-4 -7h8z"))
        } else if to > from {
            let far = right + bulge(from, to);
            (
                "ahead",
                format!("M{right} {start}C{far} {start} {far} {end} {right} {end}"),
                format!("M{right} {end}l7 -4v8z"),
            )
        } else {
            let far = left - bulge(from, to);
            (
                "back",
                format!("M{left} {start}C{far} {start} {far} {end} {left} {end}"),
                format!("M{left} {end}l-7 -4v8z"),
            )
        };
        html! { g class=(class) { path fill="none" d=(path) {} path d=(head) {} } }
    };
    html! {
        svg.graph width=(width) height=(height) role="img" aria-label="Control-flow graph" {
            @for span in spans() { (arrow(span)) }
            @for (name, &row) in &rows {
                rect x=(left) y=(centre(row) - BOX_HEIGHT / 2) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="4" {}
                text x=(middle) y=(centre(row) + 4) text-anchor="middle" {
                    (name.chars().take(11).collect::<String>())
                }
            }
        }
    }
}
