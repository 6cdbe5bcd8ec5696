//! A flow as a picture. It is laid out once, and drawn again with each reading.

use flyball_steps::GraphView;
use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use maud::{Markup, html};

use super::parts::{brief, encoded, shortened};
use crate::view::{JobView, StepView};

const WIDTH: f64 = 164.0;
const HEIGHT: f64 = 78.0;
const MARGIN: f64 = 14.0;
/// Laying out more takes long, and nobody could read them.
const MAX_PARTS: usize = 300;

#[derive(Default)]
pub(crate) struct Layout {
    /// The top left corner of each step.
    corners: Vec<Point>,
    edges: Vec<Edge>,
    /// Of all that is drawn.
    points: Vec<Point>,
}

struct Edge {
    path: String,
    port: Option<String>,
    middle: Point,
}

impl Layout {
    pub(super) fn of(steps: &[GraphView]) -> Self {
        let (mut graph, mut layout) = (VisualGraph::new(Orientation::LeftToRight), Self::default());
        if steps.is_empty() || steps.iter().map(|step| 1 + step.inputs.len()).sum::<usize>() > MAX_PARTS {
            return layout;
        }
        let shape = || {
            Element::create(
                ShapeKind::new_box(""),
                StyleAttr::simple(),
                Orientation::LeftToRight,
                Point::new(WIDTH, HEIGHT),
            )
        };
        let nodes = Vec::from_iter(steps.iter().map(|_| graph.add_node(shape())));
        for (step, &to) in steps.iter().zip(&nodes) {
            for (from, port) in &step.inputs {
                graph.add_edge(Arrow { properties: port.clone(), ..Arrow::simple("") }, nodes[*from], to);
            }
        }
        graph.do_it(false, false, false, &mut layout);
        layout
    }

    pub(super) fn draw(&self, steps: &[GraphView], job: &JobView, chosen: &str) -> Markup {
        let Some(&first) = self.points.first() else {
            return html! { p.quiet { "This flow is too large to draw. The table has all its steps." } };
        };
        let corner = |pick: fn(f64, f64) -> f64| {
            self.points
                .iter()
                .fold(first, |far, point| Point::new(pick(far.x, point.x), pick(far.y, point.y)))
        };
        let (start, end) =
            (corner(f64::min).sub(Point::splat(MARGIN)), corner(f64::max).add(Point::splat(MARGIN)));
        let (width, height) = (end.x - start.x, end.y - start.y);
        html! {
            svg.wide[width > 1600.0] viewBox=(format!("{:.0} {:.0} {width:.0} {height:.0}", start.x, start.y)) width=(width.round()) {
                marker #arrow viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto" { path d="M0 0 8 4 0 8z" {} }
                @for edge in &self.edges {
                    path.edge.failure[edge.port.as_deref() == Some("error")] d=(edge.path) marker-end="url(#arrow)" {}
                }
                @for (step, corner) in steps.iter().zip(&self.corners) {
                    @if let Some(view) = job.steps.iter().find(|view| view.name == step.name) { (node(step, view, *corner, job, chosen)) }
                }
                @for Edge { port, middle, .. } in &self.edges {
                    @if let Some(port) = port { text.port x=(middle.x.round()) y=(middle.y.round() - 6.0) { (shortened(port, 10)) } }
                }
            }
        }
    }
}

fn node(step: &GraphView, view: &StepView, corner: Point, job: &JobView, chosen: &str) -> Markup {
    let is_bottleneck = job.bottleneck.as_ref() == Some(&step.name);
    html! {
        a href={ "#/jobs/" (encoded(&job.id)) "?step=" (encoded(&step.name)) } aria-label=(step.name) {
            g.step.slowest[is_bottleneck].chosen[step.name == chosen] transform=(format!("translate({:.0} {:.0})", corner.x, corner.y)) {
                rect width=(WIDTH) height=(HEIGHT) rx="8" {}
                text.name x="12" y="22" { (shortened(&step.name, 18)) }
                text x="12" y="42" { (step.verb) }
                text.rate x=(WIDTH - 12.0) y="42" { (brief(view.rate)) "/s" }
                text x="12" y="64" { "queue " (brief(view.queued as f32)) }
                text.end x=(WIDTH - 12.0) y="64" { "level " (brief(view.level as f32)) }
                @if is_bottleneck {
                    rect.flag x=(WIDTH - 86.0) y="-10" width="78" height="18" rx="9" {}
                    text.flag x=(WIDTH - 47.0) y="3" { "bottleneck" }
                }
            }
        }
    }
}

/// Takes note of where things are, in place of drawing them.
impl RenderBackend for Layout {
    fn draw_rect(
        &mut self,
        corner: Point,
        size: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
        self.corners.push(corner);
        self.points.extend([corner, corner.add(size)]);
    }

    /// The first pair is a point and the control point after it. The others are a control point and the point after it.
    fn draw_arrow(
        &mut self,
        pairs: &[(Point, Point)],
        _: bool,
        _: (bool, bool),
        _: &StyleAttr,
        port: Option<String>,
        _: &str,
    ) {
        let [(start, leaving), (arriving, next), rest @ ..] = pairs else { return };
        let at = |point: &Point| format!("{:.0} {:.0}", point.x, point.y);
        let curves: String =
            rest.iter().map(|(control, point)| format!("S{} {}", at(control), at(point))).collect();
        let path = format!("M{}C{} {} {}{curves}", at(start), at(leaving), at(arriving), at(next));
        self.edges.push(Edge { path, port, middle: start.add(*next).scale(0.5) });
        self.points.extend(pairs.iter().map(|&(_, point)| point));
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
