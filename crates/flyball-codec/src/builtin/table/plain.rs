//! Cells that programs write, which are their own value and so need no reading.

use jiff::civil::Date;

/// Whether it is like `-12.50`, without a needless zero or sign in front.
#[inline]
pub(super) fn is_plain_decimal(cell: &str) -> bool {
    let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
    let Some(point) = digits.iter().position(|byte| !byte.is_ascii_digit()) else { return false };
    let (whole, [b'.', fraction @ ..]) = digits.split_at(point) else { return false };
    let is_negative_zero = || digits.len() < cell.len() && fraction.iter().all(|&digit| digit == b'0');
    let starts_well = match whole {
        [b'0'] => !is_negative_zero(),
        [] | [b'0', ..] => false,
        _ => true,
    };
    starts_well && !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit)
}

/// Whether it is a date like `2027-01-31`.
#[inline]
pub(super) fn is_plain_date(cell: &str) -> bool {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = cell.as_bytes() else { return false };
    let pair = |tens: u8, ones: u8| ((tens - b'0') * 10 + (ones - b'0')) as i8;
    [y1, y2, y3, y4, m1, m2, d1, d2].iter().all(u8::is_ascii_digit)
        && Date::new(i16::from(pair(y1, y2)) * 100 + i16::from(pair(y3, y4)), pair(m1, m2), pair(d1, d2))
            .is_ok()
}
