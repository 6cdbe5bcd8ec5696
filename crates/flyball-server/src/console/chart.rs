//! A rate and a level over time, each on an axis of its own.

use std::error::Error;

use maud::{Markup, PreEscaped, html};
use plotters::prelude::*;

use super::widgets::compact_number;
use crate::history::Sample;

const SIZE: (u32, u32) = (600, 250);
const MIN_SPAN_SECONDS: f32 = 30.0;
/// The style sheet has the same two.
const RATE: RGBColor = RGBColor(0, 114, 178);
const LEVEL: RGBColor = RGBColor(213, 94, 0);

/// The times in `series` are seconds before its end.
pub(super) fn over_time(series: &[(f32, Sample)], rate: &str, level: &str) -> Markup {
    let mut svg = String::new();
    html! {
        @if series.is_empty() || draw(series, &mut svg).is_err() {
            p.quiet { "There are no readings since the server started. A running job has one each second." }
        } @else {
            p.legend { span.rate { (rate) } span.level { (level) } }
            div.chart role="img" aria-label={ (rate) " and " (level) " over time" } { (PreEscaped(svg)) }
        }
    }
}

fn draw(series: &[(f32, Sample)], svg: &mut String) -> Result<(), Box<dyn Error>> {
    let page = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let times = series[0].0.min(-MIN_SPAN_SECONDS)..0.0;
    let top =
        |pick: fn(&Sample) -> f32| series.iter().map(|(_, sample)| pick(sample)).fold(1.0, f32::max) * 1.15;
    let mut chart = ChartBuilder::on(&page)
        .margin(6)
        .x_label_area_size(24)
        .y_label_area_size(48)
        .right_y_label_area_size(44)
        .build_cartesian_2d(times.clone(), 0.0..top(|sample| sample.rate))?
        .set_secondary_coord(times, 0..top(|sample| sample.level) as u32 + 1);
    let font = |colour: &RGBColor| ("sans-serif", 15).into_font().color(colour);
    let ago = |&seconds: &f32| if seconds > -0.5 { "now".into() } else { format!("{:.0} s ago", -seconds) };
    let mut axes = chart.configure_mesh();
    axes.disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.07))
        .axis_style(TRANSPARENT)
        .x_labels(5)
        .y_labels(5);
    axes.x_label_style(font(&RGBColor(90, 100, 115))).y_label_style(font(&RATE));
    axes.x_label_formatter(&ago).y_label_formatter(&|&rate| compact_number(rate)).draw()?;
    chart.configure_secondary_axes().axis_style(TRANSPARENT).y_labels(5).label_style(font(&LEVEL)).draw()?;
    chart.draw_series(LineSeries::new(
        series.iter().map(|&(time, sample)| (time, sample.rate)),
        RATE.stroke_width(2),
    ))?;
    // A level holds until the next.
    let starts = series.iter().take(1).chain(series);
    let stairs = starts.zip(series).flat_map(|(&(_, before), &(time, sample))| {
        [(time, before.level as u32), (time, sample.level as u32)]
    });
    chart.draw_secondary_series(LineSeries::new(stairs, LEVEL.stroke_width(2)))?;
    Ok(page.present()?)
}
