//! `strftime`, with the directives and flags of the GNU C library and English names.

use super::calendar::{MONTHS, Parts, WEEKDAYS};
use super::{Moment, shorthand};

const MAX_WIDTH: usize = 99;
/// No directive is longer when written out than this many times its own length.
pub(super) const MAX_GROWTH: usize = 32;

enum Field<'f> {
    /// With its usual width, and what fills that.
    Number(i64, usize, char),
    Text(&'f str),
}

pub(super) fn append(moment: &Moment, mut pattern: &str, out: &mut String) {
    while let Some(start) = pattern.bytes().position(|byte| byte == b'%') {
        out.push_str(&pattern[..start]);
        let whole = &pattern[start..];
        let (flags, rest) = split_while(&whole[1..], |byte| b"-_0^#".contains(byte));
        let (width, rest) = split_while(rest, u8::is_ascii_digit);
        let mut rest = rest.strip_prefix(['E', 'O']).unwrap_or(rest).chars();
        let directive = rest.next().unwrap_or_default();
        pattern = rest.as_str();

        let mut expanded = String::new();
        let field = if let Some(longhand) = shorthand(directive) {
            append(moment, longhand, &mut expanded);
            Field::Text(&expanded)
        } else if directive == 'z' {
            let minutes = moment.offset.abs() / 60;
            expanded = format!(
                "{}{:02}{:02}",
                if moment.offset < 0 { '-' } else { '+' },
                minutes / 60,
                minutes % 60
            );
            Field::Text(&expanded)
        } else {
            field(moment, directive).unwrap_or(Field::Text(&whole[..whole.len() - pattern.len()]))
        };
        field.append(flags, width.parse().unwrap_or(0).min(MAX_WIDTH), out);
    }
    out.push_str(pattern);
}

fn split_while(text: &str, belongs: impl Fn(&u8) -> bool) -> (&str, &str) {
    text.split_at(text.bytes().take_while(belongs).count())
}

fn field(moment: &Moment, directive: char) -> Option<Field<'_>> {
    use Field::{Number, Text};

    let Parts { year, month, day, hour, minute, second, weekday, day_of_year } = moment.parts;
    let two_digits = |number| Number(number, 2, '0');
    let hour_of_12 = (hour + 11) % 12 + 1;
    let days_since_monday = (weekday + 6) % 7;
    Some(match directive {
        'Y' => Number(year, 1, '0'),
        'y' => two_digits(year.rem_euclid(100)),
        'C' => two_digits(year.div_euclid(100)),
        'm' => two_digits(month + 1),
        'B' => Text(MONTHS[month as usize]),
        'b' | 'h' => Text(&MONTHS[month as usize][..3]),
        'd' => two_digits(day),
        'e' => Number(day, 2, ' '),
        'j' => Number(day_of_year + 1, 3, '0'),
        'A' => Text(WEEKDAYS[weekday as usize]),
        'a' => Text(&WEEKDAYS[weekday as usize][..3]),
        'w' => Number(weekday, 1, '0'),
        'u' => Number(days_since_monday + 1, 1, '0'),
        'U' => two_digits((day_of_year + 7 - weekday) / 7),
        'W' => two_digits((day_of_year + 7 - days_since_monday) / 7),
        'V' => two_digits(moment.parts.iso_week().1),
        'G' => Number(moment.parts.iso_week().0, 1, '0'),
        'g' => two_digits(moment.parts.iso_week().0.rem_euclid(100)),
        'H' => two_digits(hour),
        'k' => Number(hour, 2, ' '),
        'I' => two_digits(hour_of_12),
        'l' => Number(hour_of_12, 2, ' '),
        'p' => Text(if hour < 12 { "AM" } else { "PM" }),
        'P' => Text(if hour < 12 { "am" } else { "pm" }),
        'M' => two_digits(minute),
        'S' => two_digits(second),
        's' => Number(moment.parts.seconds() - moment.offset, 1, ' '),
        'Z' => Text(&moment.zone),
        'n' => Text("\n"),
        't' => Text("\t"),
        '%' => Text("%"),
        _ => return None,
    })
}

impl Field<'_> {
    fn append(self, flags: &str, width: usize, out: &mut String) {
        let mut digits = itoa::Buffer::new();
        let (text, usual_width, usual_fill) = match self {
            Self::Number(number, width, fill) => (digits.format(number), width, fill),
            Self::Text(text) => (text, 0, ' '),
        };
        let (width, fill) = match flags.bytes().rfind(|flag| b"-_0".contains(flag)) {
            Some(b'-') => (width, ' '),
            Some(b'_') => (width.max(usual_width), ' '),
            Some(_) => (width.max(usual_width), '0'),
            None => (width.max(usual_width), usual_fill),
        };
        out.extend(std::iter::repeat_n(fill, width.saturating_sub(text.len())));
        let start = out.len();
        out.push_str(text);
        if flags.contains(['^', '#']) {
            out[start..].make_ascii_uppercase();
        }
    }
}
