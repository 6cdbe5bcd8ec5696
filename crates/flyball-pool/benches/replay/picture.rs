//! The demand above, and the predicted and measured gain below, on one axis.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::{Gain, LARGEST_POOL, ROUNDS};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), Box<dyn Error>>;

const MEASURED: RGBColor = RGBColor(0, 114, 178);
const PREDICTED: RGBColor = RGBColor(213, 94, 0);
const MUTED: RGBColor = RGBColor(140, 140, 140);
const FONT: (&str, u32) = ("sans-serif", 16);
const RIGHT_EDGE: f64 = LARGEST_POOL as f64 + 0.5;

pub fn draw(path: &str, bursts: &[usize], gains: &[Gain], advised: &Gain, best: &Gain) -> Drawn {
    let page = SVGBackend::new(path, (820, 640)).into_drawing_area();
    page.fill(&WHITE)?;
    let (top, bottom) = page.split_vertically(190);
    draw_demand(&top, bursts)?;
    draw_gains(&bottom, gains, advised, best)?;
    Ok(page.present()?)
}

fn panel<'a, 'b>(area: &'a Area<'b>) -> ChartBuilder<'a, 'a, SVGBackend<'b>> {
    let mut panel = ChartBuilder::on(area);
    panel.margin(14).margin_right(50).x_label_area_size(44).y_label_area_size(64);
    panel
}

fn whole(value: &f64) -> String {
    format!("{value:.0}")
}

fn draw_demand(area: &Area, bursts: &[usize]) -> Drawn {
    let count = |level| bursts.iter().filter(|&&tasks| tasks == level).count() as f64;
    let bars = Vec::from_iter((1..=LARGEST_POOL).map(|level| (level as f64, count(level))));
    let tallest = bars.iter().fold(0.0, |tallest, bar| bar.1.max(tallest));
    let mut chart = panel(area).build_cartesian_2d(0.0..RIGHT_EDGE, 0.0..tallest * 1.15)?;
    let mut axes = chart.configure_mesh();
    axes.disable_mesh().label_style(FONT).y_labels(4).x_label_formatter(&whole).y_label_formatter(&whole);
    axes.x_desc("Tasks in the burst").y_desc("Bursts").draw()?;
    let bar = |&(x, height): &(f64, f64)| Rectangle::new([(x - 0.4, 0.0), (x + 0.4, height)], MUTED.filled());
    chart.draw_series(bars.iter().filter(|bar| bar.1 > 0.0).map(bar))?;
    Ok(())
}

fn draw_gains(area: &Area, gains: &[Gain], advised: &Gain, best: &Gain) -> Drawn {
    let highest = gains
        .iter()
        .fold(0.0, |highest, gain| gain.rounds[ROUNDS - 1].max(gain.predicted_if_idle_is_free).max(highest));
    let lowest = gains.iter().fold(0.0, |lowest, gain| gain.predicted.min(gain.rounds[0]).min(lowest));
    let legend_room = 0.25 * (highest - lowest);
    let mut chart = panel(area).build_cartesian_2d(0.0..RIGHT_EDGE, lowest..highest + legend_room)?;
    let mut axes = chart.configure_mesh();
    axes.max_light_lines(0).bold_line_style(BLACK.mix(0.08)).label_style(FONT);
    axes.x_label_formatter(&whole).y_label_formatter(&whole);
    axes.x_desc("Threads in the pool").y_desc("Gain over one thread per task (µs a burst)").draw()?;

    type Curve = (&'static str, RGBColor, fn(&Gain) -> f64);
    let curves: [Curve; 3] = [
        ("Measured (median and range)", MEASURED, Gain::measured),
        ("Predicted if idle threads cost a wake-up", PREDICTED, |gain| gain.predicted),
        ("Predicted if idle threads are free", MUTED, |gain| gain.predicted_if_idle_is_free),
    ];
    for (label, colour, height) in curves {
        let pen = colour.stroke_width(2);
        let line = LineSeries::new(gains.iter().map(|gain| (gain.threads as f64, height(gain))), pen);
        chart
            .draw_series(line)?
            .label(label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], pen));
    }
    chart.draw_series(gains.iter().map(|gain| {
        let ends = [0, ROUNDS - 1].map(|round| (gain.threads as f64, gain.rounds[round]));
        PathElement::new(ends, MEASURED)
    }))?;
    let marks =
        [("advised", advised, advised.measured(), PREDICTED), ("best", best, best.measured(), MEASURED)];
    // The words go at the foot, a row each, where the curves are least likely to cross them.
    for ((word, gain, height, colour), rise) in marks.into_iter().zip([-40, -20]) {
        let peak = (gain.threads as f64, height);
        let foot = (gain.threads as f64, lowest);
        chart.draw_series([PathElement::new([foot, peak], colour.mix(0.4))])?;
        chart.draw_series([Circle::new(peak, 5, colour.filled())])?;
        let words =
            Text::new(format!("{word}: {}", gain.threads), (5, rise), FONT.into_font().color(&colour));
        chart.draw_series([EmptyElement::at(foot) + words])?;
    }
    let mut legend = chart.configure_series_labels();
    legend
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(FONT)
        .background_style(WHITE.mix(0.8))
        .draw()?;
    Ok(())
}
