//! The lower panel: the gain at each size, with a curve for each ζ and its best size marked.

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Area, DrawResult, FONT, chart, colour};
use crate::Report;
use crate::format::time_unit;
use crate::report::WorkloadAdvice;

/// How many straight pieces make a curve. Points snap to whole pixels, so more would make it jagged.
const STEPS: u32 = 70;

pub(super) fn draw(area: &Area, report: &Report, entry: &WorkloadAdvice, right_edge: f64) -> DrawResult {
    let c1 = report.costs[0].c1();
    let (unit, scale) = if report.pricing.is_in_seconds() { time_unit(c1) } else { ("× c1", 1.0) };

    // The frame fits the peaks. A steep curve leaves through its floor rather than flatten the others.
    let peaks = entry.advice.iter().map(|advice| advice.gain * scale);
    let (lowest, highest) = peaks.fold((0.0, 0.0), |(low, high), peak| (peak.min(low), peak.max(high)));
    let span = (highest - lowest).max(0.1 * c1 * scale);
    let floor = lowest - 0.2 * span;
    let ceiling = highest + 0.2 * span;
    let y_label = format!("Gain over one thread per task ({unit})");
    let mut chart = chart(area, [(-0.5, floor), (right_edge, ceiling)], ["Threads kept", &y_label])?;
    chart.draw_series([PathElement::new([(-0.5, 0.0), (right_edge, 0.0)], BLACK.mix(0.4))])?;

    for (curve, (&costs, advice)) in report.costs.iter().zip(&entry.advice).enumerate() {
        let colour = colour(curve);
        let best = advice.threads as f64;
        // With the best size among them, the curve goes through its mark however wide the steps are.
        let mut sizes =
            Vec::from_iter((0..=STEPS).map(|step| right_edge * f64::from(step) / f64::from(STEPS)));
        sizes.insert(sizes.partition_point(|&size| size < best), best);
        let points = sizes.into_iter().map(|size| (size, entry.workload.demand.gain(size, costs) * scale));
        chart.draw_series(LineSeries::new(
            points.take_while(|point| point.1 >= floor),
            colour.stroke_width(2),
        ))?;

        let above = FONT.into_font().color(&colour).pos(Pos::new(HPos::Center, VPos::Bottom));
        let mark = EmptyElement::at((best, advice.gain * scale))
            + Circle::new((0, 0), 5, colour.filled())
            + Text::new(advice.threads.to_string(), (0, -6), above);
        chart.draw_series([mark])?;
    }
    Ok(())
}
