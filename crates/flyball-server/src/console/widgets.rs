//! The pieces of HTML and the formatting that several pages use.

use std::time::Instant;

use flyball_engine::Setting;
use flyball_flow::{ChangeLog, TimedChange};
use flyball_json::Value;
use jiff::Timestamp;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

const MAX_MESSAGE_CHARACTERS: usize = 4000;
const MAX_CHANGES: usize = 15;

/// `text` as a part of a URL.
pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

pub(super) fn badge(status: &str) -> Markup {
    html! { span class={ "badge " (status) } { (status) } }
}

pub(super) fn empty(title: &str, advice: Markup) -> Markup {
    html! { div.card.empty { h2 { (title) } p { (advice) } } }
}

/// A sentence in which backquotes mark names and settings. If they are not in pairs, they are only text.
pub(super) fn with_code(sentence: &str) -> Markup {
    if sentence.matches('`').count() % 2 == 1 {
        return html! { (sentence) };
    }
    html! { @for (position, part) in sentence.split('`').enumerate() { @if position % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// The script shows it in the reader's time zone.
pub(super) fn time(moment: &str) -> Markup {
    html! { time datetime=(moment) { (moment) } }
}

/// With commas between the thousands.
pub(super) fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

/// In at most five characters.
pub(super) fn compact_number(number: f32) -> String {
    match number {
        999_500.0.. => format!("{:.1}M", number / 1e6),
        9_999.5.. => format!("{:.0}k", number / 1e3),
        _ if number < 10.0 && number.fract() != 0.0 => format!("{number:.1}"),
        _ => format!("{number:.0}"),
    }
}

pub(super) fn shortened(text: &str, max_characters: usize) -> String {
    if text.chars().nth(max_characters).is_none() {
        text.into()
    } else {
        text.chars().take(max_characters - 1).chain(['…']).collect()
    }
}

pub(super) fn text(value: &Value, key: &str) -> String {
    value.field(key).map(|field| field.to_text().into()).unwrap_or_default()
}

pub(super) fn message(value: &Value) -> Markup {
    html! { pre { (shortened(&value.to_string(), MAX_MESSAGE_CHARACTERS)) } }
}

/// The latest of the `changes` that `is_wanted`, each with its reason.
pub(super) fn change_table(
    changes: &ChangeLog,
    is_wanted: impl Fn(&TimedChange) -> bool,
    if_empty: &str,
) -> Markup {
    let latest = Vec::from_iter(changes.after(0.0).into_iter().rev().filter(is_wanted).take(MAX_CHANGES));
    let start = Timestamp::now().as_millisecond() - (Instant::now() - changes.started).as_millis() as i64;
    let moment =
        |seconds: f64| Timestamp::from_millisecond(start + (seconds * 1e3) as i64).unwrap_or_default();
    html! {
        @if latest.is_empty() { p.quiet { (if_empty) } } @else {
            table.changes {
                thead { tr { th { "When" } th { "Where" } th { "Change" } th { "Reason" } } }
                tbody {
                    @for TimedChange { seconds, change } in &latest {
                        tr {
                            td { (time(&format!("{:.0}", moment(*seconds)))) }
                            td { (change.name) }
                            td.whole {
                                @match change.setting {
                                    Setting::Queue if change.to == 0 => "no queue",
                                    Setting::Queue => "a queue again",
                                    Setting::Rate if change.to == 0 => "no limit on the rate",
                                    Setting::Rate => { "about " (change.to) " a second" }
                                    Setting::BatchSize => { "batch size " (change.from) " → " (change.to) }
                                    Setting::Threads => { "threads " (change.from) " → " (change.to) }
                                    _ => { "level " (change.from) " → " (change.to) }
                                }
                            }
                            td { (change.reason) }
                        }
                    }
                }
            }
        }
    }
}
