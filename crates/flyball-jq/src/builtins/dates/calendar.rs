//! The Gregorian calendar, for any year that jq accepts, which is more than date libraries do.

pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

const DAY: i64 = 86_400;
const DAYS_IN_400_YEARS: i64 = 146_097;

/// Months, weekdays (from Sunday) and days of the year count from 0, and days of the month from 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Parts {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    pub weekday: i64,
    pub day_of_year: i64,
}

impl Parts {
    pub fn at(seconds: i64) -> Self {
        let days = seconds.div_euclid(DAY);
        let time = seconds.rem_euclid(DAY);
        let mut year = 1971 + (days * 400).div_euclid(DAYS_IN_400_YEARS);
        while days_since_1970(year, 0, 1) > days {
            year -= 1;
        }
        let day_of_year = days - days_since_1970(year, 0, 1);
        let guess = day_of_year / 31;
        let month = guess + i64::from(days_since_1970(year, guess + 1, 1) <= days);
        Self {
            year,
            month,
            day: days - days_since_1970(year, month, 0),
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
            weekday: weekday_of(days),
            day_of_year,
        }
    }

    /// The start of a day, counted from 0 in `year`.
    pub fn on(year: i64, day_of_year: i64) -> Self {
        Self::at(days_since_1970(year, 0, day_of_year + 1) * DAY)
    }

    /// A part that is out of its range carries over into the next.
    pub fn seconds(&self) -> i64 {
        days_since_1970(self.year, self.month, self.day) * DAY
            + self.hour * 3600
            + self.minute * 60
            + self.second
    }

    pub fn listed(&self) -> [i64; 8] {
        [self.year, self.month, self.day, self.hour, self.minute, self.second, self.weekday, self.day_of_year]
    }

    /// The year and the week of ISO 8601, which are those of the week's Thursday.
    pub fn iso_week(&self) -> (i64, i64) {
        let thursday = Self::on(self.year, self.day_of_year + 3 - (self.weekday + 6) % 7);
        (thursday.year, thursday.day_of_year / 7 + 1)
    }
}

pub(super) fn days_since_1970(year: i64, month: i64, day: i64) -> i64 {
    const FROM_MARCH_OF_YEAR_0: i64 = 719_468;

    // In a year that starts in March, the leap day comes last, and five months always have 153 days.
    let year = year + (month - 2).div_euclid(12);
    let month = (month - 2).rem_euclid(12);
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 1 - FROM_MARCH_OF_YEAR_0
}

pub(super) fn weekday_of(days_since_1970: i64) -> i64 {
    (days_since_1970 + 4).rem_euclid(7)
}
