//! A flow as a picture, with its current figures.

use flyball_flow::GraphView;
use layout::core::geometry::Point;
use maud::{Markup, html};

use super::widgets::{compact_number, encoded, shortened};
use crate::graph_layout::{Edge, GraphLayout, STEP_HEIGHT, STEP_WIDTH};
use crate::view::{JobView, StepView};

const MARGIN: f64 = 14.0;

pub(super) fn draw(layout: &GraphLayout, steps: &[GraphView], job: &JobView, chosen: &str) -> Markup {
    let Some((min, max)) = layout.bounds else {
        return html! { p.quiet { "This flow is too large to draw. The table has all its steps." } };
    };
    let start = min.sub(Point::splat(MARGIN));
    let width = max.x + MARGIN - start.x;
    let height = max.y + MARGIN - start.y;
    html! {
        svg.wide[width > 1600.0] viewBox=(format!("{:.0} {:.0} {width:.0} {height:.0}", start.x, start.y)) width=(width.round()) {
            marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" { path d="M0 0 8 4 0 8z" {} }
            @for edge in &layout.edges {
                path.edge.failure[edge.port.as_deref() == Some("error")] d=(edge.path) marker-end="url(#arrow)" {}
            }
            @for (step, corner) in steps.iter().zip(&layout.corners) {
                @if let Some(view) = job.steps.iter().find(|view| view.name == step.name) { (node(step, view, *corner, job, chosen)) }
            }
            @for Edge { port, middle, .. } in &layout.edges {
                @if let Some(port) = port { text.port x=(middle.x.round()) y=(middle.y.round() - 6.0) { (shortened(port, 10)) } }
            }
        }
    }
}

/// Steps inside others are not drawn, so the one around them stands for them.
fn contains(step: &GraphView, name: &str) -> bool {
    step.name == name || step.inner.iter().any(|inner| contains(inner, name))
}

fn node(step: &GraphView, view: &StepView, corner: Point, job: &JobView, chosen: &str) -> Markup {
    let is_bottleneck = job.bottleneck.as_deref().is_some_and(|name| contains(step, name));
    html! {
        a href={ "#/jobs/" (encoded(&job.id)) "?step=" (encoded(&step.name)) } aria-label=(step.name) {
            g.step.slowest[is_bottleneck].chosen[step.name == chosen] transform=(format!("translate({:.0} {:.0})", corner.x, corner.y)) {
                rect width=(STEP_WIDTH) height=(STEP_HEIGHT) rx="8" {}
                text.name x="12" y="22" { (shortened(&step.name, 18)) }
                text x="12" y="42" { (step.verb) }
                text.rate x=(STEP_WIDTH - 12.0) y="42" { (compact_number(view.rate)) "/s" }
                text x="12" y="64" { "queue " (compact_number(view.queued as f32)) }
                text.end x=(STEP_WIDTH - 12.0) y="64" { "level " (compact_number(view.level as f32)) }
                @if is_bottleneck {
                    rect.flag x=(STEP_WIDTH - 86.0) y="-10" width="78" height="18" rx="9" {}
                    text.flag x=(STEP_WIDTH - 47.0) y="3" { "bottleneck" }
                }
            }
        }
    }
}
