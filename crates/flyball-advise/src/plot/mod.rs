//! The picture: for each workload, its demand above its gain curves, on one axis of threads.

mod demand;
mod gain;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::format::{rounded, threads};
use crate::report::WorkloadAdvice;
use crate::workload::Origin;
use crate::{Error, Report};

type Area<'page> = DrawingArea<SVGBackend<'page>, Shift>;
type Chart<'a, 'page> = ChartContext<'a, SVGBackend<'page>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Point = (f64, f64);

const WIDTH: u32 = 900;
const WORKLOAD_HEIGHT: u32 = 640;
const DEMAND_HEIGHT: u32 = 210;
const LEGEND_WIDTH: u32 = 230;
const FONT: (&str, u32) = ("sans-serif", 16);

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];

impl Report {
    /// Draws each workload's demand above its gain curves, with the best sizes marked.
    ///
    /// # Errors
    ///
    /// If the plotting library fails.
    pub fn to_svg(&self) -> Result<String, Error> {
        draw(self).map_err(|cause| Error::Drawing(cause.to_string()))
    }
}

fn draw(report: &Report) -> DrawResult<String> {
    let mut svg = String::new();
    let count = report.entries.len();
    {
        let page =
            SVGBackend::with_string(&mut svg, (WIDTH, WORKLOAD_HEIGHT * count as u32)).into_drawing_area();
        page.fill(&WHITE)?;
        for (entry, section) in report.entries.iter().zip(page.split_evenly((count, 1))) {
            let title = format!("Pool size for the {}", entry.workload.title.replace(char::is_control, " "));
            let section = section.margin(12, 0, 0, 0).titled(&title, (FONT.0, 20))?;
            let (charts, legend) = section.split_horizontally(WIDTH - LEGEND_WIDTH);
            let (top, bottom) = charts.split_vertically(DEMAND_HEIGHT);
            let right_edge = right_edge(entry);
            demand::draw(&top, entry, right_edge)?;
            gain::draw(&bottom, report, entry, right_edge)?;
            draw_legend(&legend.margin(DEMAND_HEIGHT + 24, 0, 0, 0), entry)?;
        }
        page.present()?;
    }
    Ok(svg)
}

/// Far enough to show each curve fall again, and the bulk of the demand.
fn right_edge(WorkloadAdvice { workload, advice }: &WorkloadAdvice) -> f64 {
    // A density's tail has no end, and following it would squeeze the peaks into a corner.
    let hidden_share = if workload.origin == Origin::Distribution { 0.1 } else { 0.01 };
    let sizes = advice.iter().map(|advice| advice.threads).chain(workload.size_exceeded(hidden_share));
    (sizes.fold(5, u64::max) as f64 * 1.4).ceil() + 0.5
}

fn colour(curve: usize) -> RGBColor {
    COLOURS[curve % COLOURS.len()]
}

/// An empty chart with its axes, from its lower left corner to its upper right.
fn chart<'a, 'page>(
    area: &'a Area<'page>,
    [(left, bottom), (right, top)]: [Point; 2],
    [x_label, y_label]: [&str; 2],
) -> DrawResult<Chart<'a, 'page>> {
    let mut chart = ChartBuilder::on(area)
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(72)
        .build_cartesian_2d(left..right, bottom..top)?;
    let label = |value: &f64| rounded(*value);
    let mut axes = chart.configure_mesh();
    axes.max_light_lines(0).bold_line_style(BLACK.mix(0.08)).label_style(FONT);
    axes.x_labels(9).y_labels(6).x_label_formatter(&label).y_label_formatter(&label);
    axes.x_desc(x_label).y_desc(y_label).draw()?;
    Ok(chart)
}

/// Beside the chart, since the curves can pass through any corner of it.
fn draw_legend(area: &Area, entry: &WorkloadAdvice) -> DrawResult {
    for (curve, advice) in entry.advice.iter().enumerate() {
        let words = format!("ζ = {}: {}", rounded(advice.zeta), threads(advice.threads));
        let row = EmptyElement::at((6, 24 * curve as i32))
            + Circle::new((0, 6), 5, colour(curve).filled())
            + Text::new(words, (12, 0), FONT);
        area.draw(&row)?;
    }
    Ok(())
}
