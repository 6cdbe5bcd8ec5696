//! The upper panel: how often demand is at each level.

use flyball_pool::sizing::Demand;
use plotters::prelude::*;

use super::{Area, DrawResult, Point, chart, colour};
use crate::report::WorkloadAdvice;
use crate::workload::Origin;

const FILL: RGBColor = RGBColor(170, 170, 170);
const STEPS: u32 = 500;
const MAX_BARS: f64 = 80.0;

pub(super) fn draw(
    area: &Area,
    WorkloadAdvice { workload, advice }: &WorkloadAdvice,
    right_edge: f64,
) -> DrawResult {
    let (outline, y_label) = match workload.origin {
        Origin::Distribution => (density(&workload.demand, right_edge), "Density"),
        Origin::Pool | Origin::Samples => (bars(&workload.demand, right_edge), "% of the time"),
    };
    let top = outline.iter().fold(1e-12, |top, point| point.1.max(top)) * 1.1;
    let mut chart =
        chart(area, [(-0.5, 0.0), (right_edge, top)], ["Tasks that want a thread at once", y_label])?;
    chart.draw_series([Polygon::new(outline, FILL)])?;
    chart.draw_series(advice.iter().enumerate().map(|(curve, advice)| {
        let size = advice.threads as f64;
        PathElement::new([(size, 0.0), (size, top)], colour(curve).stroke_width(2))
    }))?;
    Ok(())
}

fn share_between(demand: &Demand, from: f64, to: f64) -> f64 {
    demand.share_above(from) - demand.share_above(to)
}

fn density(demand: &Demand, right_edge: f64) -> Vec<Point> {
    let width = right_edge / f64::from(STEPS);
    let curve = (0..STEPS).map(|step| f64::from(step) * width);
    let curve = curve.map(|from| (from + width / 2.0, share_between(demand, from, from + width) / width));
    [(0.0, 0.0)].into_iter().chain(curve).chain([(right_edge, 0.0)]).collect()
}

/// Each bar holds the same number of whole levels, or some would look taller than they are.
fn bars(demand: &Demand, right_edge: f64) -> Vec<Point> {
    let width = (right_edge / MAX_BARS).ceil();
    let starts = (0..).map(|bar| f64::from(bar) * width - 0.5).take_while(|from| from + width <= right_edge);
    let corners = |from: f64| {
        let height = 100.0 * share_between(demand, from, from + width);
        let left = from + 0.1 * width;
        let right = from + 0.9 * width;
        [(left, 0.0), (left, height), (right, height), (right, 0.0)]
    };
    starts.flat_map(corners).collect()
}
