//! Numbers as spreadsheets spell them.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DecimalMark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

impl DecimalMark {
    /// The number that `text` is with this mark. The other mark and spaces may stand between thousands.
    pub fn read(self, text: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let (whole, fraction) =
            text.split_once(mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
        let groups: Vec<_> =
            whole.split(|sign: char| sign == other || sign.is_whitespace() || "'’".contains(sign)).collect();
        if let [first, rest @ ..] = &groups[..]
            && !rest.is_empty()
            && (!(1..=3).contains(&first.len())
                || first.starts_with('0')
                || rest.iter().any(|group| group.len() != 3))
        {
            return None;
        }
        let plain = groups.concat() + &fraction.map(|fraction| format!(".{fraction}")).unwrap_or_default();
        plain.parse().ok().filter(|number: &f64| number.is_finite())
    }
}

pub fn is_number(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|mark| mark.read(text).is_some())
}

/// The mark, if only one makes `text` a number.
pub fn evident_mark(text: &str) -> Option<DecimalMark> {
    match (DecimalMark::Point.read(text), DecimalMark::Comma.read(text)) {
        (Some(_), None) => Some(DecimalMark::Point),
        (None, Some(_)) => Some(DecimalMark::Comma),
        _ => None,
    }
}
