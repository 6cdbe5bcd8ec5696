//! `strptime`, as lenient as the GNU C library's. As in jq, a time zone is read but not applied.

use std::ops::RangeInclusive;

use super::calendar::{MONTHS, Parts, WEEKDAYS, days_since_1970, weekday_of};
use super::{Zone, shorthand, whole_seconds};

/// Gives the parts, and the text that is left over.
pub(super) fn parse<'t>(text: &'t str, pattern: &str) -> Option<(Parts, &'t str)> {
    let mut parser = Parser { rest: text, ..Parser::default() };
    parser.follow(pattern)?;
    Some((parser.parts(), parser.rest))
}

pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

#[derive(Default)]
struct Parser<'t> {
    rest: &'t str,
    century: Option<i64>,
    year: Option<i64>,
    year_of_century: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    weekday: Option<i64>,
    /// With the weekday on which it starts.
    week: Option<(i64, i64)>,
    hour: i64,
    hour_of_12: Option<i64>,
    is_afternoon: bool,
    minute: i64,
    second: i64,
}

impl Parser<'_> {
    fn follow(&mut self, pattern: &str) -> Option<()> {
        let mut pattern = pattern.chars();
        while let Some(character) = pattern.next() {
            match character {
                '%' => self.directive(
                    pattern.find(|flag| !matches!(flag, '0'..='9' | '-' | '_' | '^' | '#' | 'E' | 'O'))?,
                )?,
                ' ' | '\t'..='\r' => self.skip_while(is_space),
                _ => self.rest = self.rest.strip_prefix(character)?,
            }
        }
        Some(())
    }

    fn directive(&mut self, directive: char) -> Option<()> {
        match directive {
            'Y' => (self.year, self.year_of_century) = (Some(self.number(0..=9999)?), None),
            'y' => self.year_of_century = Some(self.number(0..=99)?),
            'C' => self.century = Some(self.number(0..=99)?),
            'm' => self.month = Some(self.number(1..=12)? - 1),
            'B' | 'b' | 'h' => self.month = Some(self.name(&MONTHS)?),
            'd' | 'e' => self.day = Some(self.number(1..=31)?),
            'j' => self.day_of_year = Some(self.number(1..=366)? - 1),
            'A' | 'a' => self.weekday = Some(self.name(&WEEKDAYS)?),
            'w' => self.weekday = Some(self.number(0..=6)?),
            'u' => self.weekday = Some(self.number(1..=7)? % 7),
            'U' | 'W' => self.week = Some((self.number(0..=53)?, (directive == 'W').into())),
            'H' | 'k' => (self.hour, self.hour_of_12) = (self.number(0..=23)?, None),
            'I' | 'l' => self.hour_of_12 = Some(self.number(1..=12)? % 12),
            'p' => self.is_afternoon = self.name(&["AM", "PM"])? == 1,
            'M' => self.minute = self.number(0..=59)?,
            'S' => self.second = self.number(0..=61)?,
            'V' => _ = self.number(0..=53)?,
            'g' => _ = self.number(0..=99)?,
            'G' => _ = self.number(0..=9999)?,
            's' => self.seconds_since_1970()?,
            'z' => self.offset()?,
            'Z' => {
                self.skip_while(is_space);
                self.skip_while(|byte| !is_space(byte));
            }
            'n' | 't' => self.skip_while(is_space),
            '%' => self.rest = self.rest.strip_prefix('%')?,
            _ => self.follow(shorthand(directive)?)?,
        }
        Some(())
    }

    fn skip_while(&mut self, belongs: impl Fn(u8) -> bool) {
        self.rest = &self.rest[self.rest.bytes().take_while(|&byte| belongs(byte)).count()..];
    }

    /// Takes digits for as long as a further one could still give a number within `range`.
    fn number(&mut self, range: RangeInclusive<i64>) -> Option<i64> {
        self.skip_while(is_space);
        let mut number = 0;
        let mut length = 0;
        for digit in self.rest.bytes().take(range.end().ilog10() as usize + 1).take_while(u8::is_ascii_digit)
        {
            if number * 10 > *range.end() {
                break;
            }
            number = number * 10 + i64::from(digit - b'0');
            length += 1;
        }
        self.rest = &self.rest[length..];
        (length > 0 && range.contains(&number)).then_some(number)
    }

    /// Takes one of `names` or its first three letters, in either case, and gives its position.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let spellings = names.iter().flat_map(|name| [name, &name[..name.len().min(3)]]);
        let is_next =
            |name: &str| self.rest.get(..name.len()).is_some_and(|next| next.eq_ignore_ascii_case(name));
        let (position, name) = spellings.enumerate().find(|(_, name)| is_next(name))?;
        self.rest = &self.rest[name.len()..];
        Some(position as i64 / 2)
    }

    fn seconds_since_1970(&mut self) -> Option<()> {
        let start = self.rest;
        self.skip_while(|byte| byte.is_ascii_digit());
        let seconds = whole_seconds(start[..start.len() - self.rest.len()].parse().ok()?).ok()?;
        let Parts { year, month, day, hour, minute, second, .. } = Zone::Local.at(seconds).parts;
        let year = Some(year);
        let month = Some(month);
        let day = Some(day);
        *self = Self { rest: self.rest, year, month, day, hour, minute, second, ..Self::default() };
        Some(())
    }

    /// `Z`, `+01`, `+0100` or `+01:00`.
    fn offset(&mut self) -> Option<()> {
        self.skip_while(is_space);
        let length = match self.rest.as_bytes() {
            [b'Z', ..] => 1,
            [b'+' | b'-', b'0'..=b'9', b'0'..=b'9', minutes @ ..] => match minutes {
                [b':', b'0'..=b'5', b'0'..=b'9', ..] => 6,
                [b'0'..=b'5', b'0'..=b'9', ..] => 5,
                _ => 3,
            },
            _ => return None,
        };
        self.rest = &self.rest[length..];
        Some(())
    }

    /// Works out the parts that were not given from those that were.
    fn parts(&self) -> Parts {
        const NO_WEEKDAY: i64 = 8;
        const NO_DAY_OF_YEAR: i64 = 367;

        let given_year = match (self.century, self.year_of_century) {
            (Some(century), year) => Some(century * 100 + year.unwrap_or(0)),
            (None, Some(year)) => Some(year + if year < 69 { 2000 } else { 1900 }),
            (None, None) => self.year,
        };
        let year = given_year.unwrap_or(1900);
        let new_year = days_since_1970(year, 0, 1);
        let day_of_year = self.day_of_year.or_else(|| {
            let ((week, first_weekday), weekday) = self.week.zip(self.weekday)?;
            let first_week = (first_weekday - weekday_of(new_year)).rem_euclid(7);
            Some(first_week + (week - 1) * 7 + (weekday - first_weekday).rem_euclid(7))
        });
        let has_date =
            given_year.or(self.month).or(self.day).is_some() || self.week.and(self.weekday).is_some();
        let implied =
            day_of_year.filter(|_| has_date).map_or_else(Parts::default, |day| Parts::on(year, day));
        let month = self.month.unwrap_or(implied.month);
        let day = self.day.unwrap_or(implied.day);
        let days = has_date.then(|| days_since_1970(year, month, day));
        Parts {
            year,
            month,
            day,
            hour: self.hour_of_12.map_or(self.hour, |hour| hour + if self.is_afternoon { 12 } else { 0 }),
            minute: self.minute,
            second: self.second,
            weekday: self.weekday.or(days.map(weekday_of)).unwrap_or(NO_WEEKDAY),
            day_of_year: day_of_year.or(days.map(|days| days - new_year)).unwrap_or(NO_DAY_OF_YEAR),
        }
    }
}
