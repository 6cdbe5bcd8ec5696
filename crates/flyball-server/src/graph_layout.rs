//! Where the steps and connections of a flow go in its picture. A job's layout is computed once.

use flyball_flow::GraphView;
use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

pub(crate) const STEP_WIDTH: f64 = 164.0;
pub(crate) const STEP_HEIGHT: f64 = 78.0;
/// Laying out more steps and edges takes long, and nobody could read them.
const MAX_ELEMENTS: usize = 300;

#[derive(Default)]
pub(crate) struct GraphLayout {
    /// The top left corner of each step.
    pub corners: Vec<Point>,
    pub edges: Vec<Edge>,
    /// The top left and bottom right corners of it all. None if the flow is too large to draw.
    pub bounds: Option<(Point, Point)>,
}

pub(crate) struct Edge {
    /// As SVG path data.
    pub path: String,
    pub port: Option<String>,
    pub middle: Point,
}

impl GraphLayout {
    pub fn of(steps: &[GraphView]) -> Self {
        let mut layout = Self::default();
        let elements: usize = steps.iter().map(|step| 1 + step.inputs.len()).sum();
        if elements == 0 || elements > MAX_ELEMENTS {
            return layout;
        }
        let mut graph = VisualGraph::new(Orientation::LeftToRight);
        let nodes: Vec<_> = steps.iter().map(|_| graph.add_node(step_box())).collect();
        for (step, &to) in steps.iter().zip(&nodes) {
            for (from, port) in &step.inputs {
                graph.add_edge(Arrow { properties: port.clone(), ..Arrow::simple("") }, nodes[*from], to);
            }
        }
        graph.do_it(false, false, false, &mut layout);
        layout
    }

    fn extend_bounds(&mut self, point: Point) {
        let (min, max) = self.bounds.get_or_insert((point, point));
        *min = Point::new(min.x.min(point.x), min.y.min(point.y));
        *max = Point::new(max.x.max(point.x), max.y.max(point.y));
    }
}

fn step_box() -> Element {
    let size = Point::new(STEP_WIDTH, STEP_HEIGHT);
    Element::create(ShapeKind::new_box(""), StyleAttr::simple(), Orientation::LeftToRight, size)
}

/// Takes note of where things are, in place of drawing them.
impl RenderBackend for GraphLayout {
    fn draw_rect(
        &mut self,
        corner: Point,
        size: Point,
        _: &StyleAttr,
        _: Option<String>,
        _: Option<ClipHandle>,
    ) {
        self.corners.push(corner);
        self.extend_bounds(corner);
        self.extend_bounds(corner.add(size));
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
        for &(_, point) in pairs {
            self.extend_bounds(point);
        }
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}
