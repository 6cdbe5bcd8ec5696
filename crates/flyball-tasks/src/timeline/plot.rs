//! A timeline as a Gantt chart in SVG.

use std::error::Error;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Timeline;
use super::text::format_seconds;

const WIDTH: i32 = 960;
const ROW_HEIGHT: i32 = 20;
const MARGIN: i32 = 16;
const LETTER_WIDTH: i32 = 8;
const GRID_LINES: i32 = 5;
const CRITICAL: RGBColor = RGBColor(0, 90, 150);
const OTHER: RGBColor = RGBColor(140, 190, 225);
const FAILED: RGBColor = RGBColor(213, 94, 0);
const WAITING: RGBColor = RGBColor(215, 218, 224);

impl Timeline {
    /// The chart, with these `captions` under it.
    pub fn to_svg(&self, captions: &[String]) -> String {
        let mut svg = String::new();
        self.draw(captions, &mut svg).expect("drawing into a string cannot fail");
        svg
    }

    fn draw(&self, captions: &[String], svg: &mut String) -> Result<(), Box<dyn Error>> {
        let bars = self.bars();
        let y = |row: usize| MARGIN + row as i32 * ROW_HEIGHT;
        let height = y(bars.len() + captions.len() + 3);
        let page = SVGBackend::with_string(svg, (WIDTH as u32, height as u32)).into_drawing_area();
        page.fill(&WHITE)?;
        let write = |text: &str, x: i32, row: usize, anchor: HPos| {
            let style = ("sans-serif", 16).into_font().color(&BLACK).pos(Pos::new(anchor, VPos::Center));
            page.draw(&Text::new(text, (x, y(row) + ROW_HEIGHT / 2), style))
        };
        let fill = |from: i32, to: i32, row: usize, colour: RGBColor| {
            page.draw(&Rectangle::new([(from, y(row) + 3), (to, y(row + 1) - 3)], colour.filled()))
        };

        let left = 2 * MARGIN
            + LETTER_WIDTH * bars.iter().map(|bar| bar.label.chars().count()).max().unwrap_or(0) as i32;
        let span = WIDTH - 3 * MARGIN - left;
        let total = self.total_seconds();
        let x = |time: f64| left + (time / total * f64::from(span)) as i32;
        for line in 0..=GRID_LINES {
            let position = left + span * line / GRID_LINES;
            page.draw(&PathElement::new([(position, y(0)), (position, y(bars.len()))], BLACK.mix(0.1)))?;
            write(
                &format_seconds(total * f64::from(line) / f64::from(GRID_LINES)),
                position,
                bars.len(),
                HPos::Center,
            )?;
        }
        for (row, bar) in bars.iter().enumerate() {
            write(&bar.label, left - MARGIN / 2, row, HPos::Right)?;
            fill(x(bar.asked), x(bar.start), row, WAITING)?;
            let colour = match (bar.has_failed, bar.is_critical) {
                (true, _) => FAILED,
                (false, true) => CRITICAL,
                (false, false) => OTHER,
            };
            fill(x(bar.start), x(bar.end).max(x(bar.start) + 1), row, colour)?;
        }
        let legend = [
            (CRITICAL, "on the critical path"),
            (OTHER, "not on it"),
            (FAILED, "failed"),
            (WAITING, "waiting for a lock"),
        ];
        let mut position = MARGIN;
        for (colour, meaning) in legend {
            fill(position, position + MARGIN, bars.len() + 1, colour)?;
            write(meaning, position + MARGIN + 6, bars.len() + 1, HPos::Left)?;
            position += 2 * MARGIN + LETTER_WIDTH * meaning.len() as i32;
        }
        for (row, caption) in (bars.len() + 2..).zip(captions) {
            write(caption, MARGIN, row, HPos::Left)?;
        }
        Ok(page.present()?)
    }
}
