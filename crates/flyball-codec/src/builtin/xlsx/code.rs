//! Number formats that show a whole number as a code with zeros in front, such as `00000` and `\0#`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

/// The sections of a format, which `;` separates.
pub(super) struct CodeFormat(Vec<Section>);

struct Section {
    /// As in `[<=99999]`: how a number has to compare with a limit.
    condition: Option<(&'static [Ordering], f64)>,
    /// None if it shows no code.
    pattern: Option<Vec<Sign>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Digit,
    /// Shows nothing if the number is too short to reach it.
    OptionalDigit,
    Text(char),
}

const COMPARISONS: [(&str, &[Ordering]); 6] = [
    ("[<=", &[Less, Equal]),
    ("[>=", &[Greater, Equal]),
    ("[<>", &[Less, Greater]),
    ("[<", &[Less]),
    ("[>", &[Greater]),
    ("[=", &[Equal]),
];

impl CodeFormat {
    /// None if it shows no number as a code.
    pub fn parse(format: &str) -> Option<Self> {
        let section = |text| Section { condition: condition(text), pattern: pattern(text) };
        let sections = Vec::from_iter(format.split(';').map(section));
        sections.iter().any(|section| section.pattern.is_some()).then_some(Self(sections))
    }

    pub fn show(&self, whole: u64) -> Option<String> {
        let holds =
            |(orderings, limit): (&[Ordering], f64)| orderings.contains(&(whole as f64).total_cmp(&limit));
        let section = self.0.iter().find(|section| section.condition.is_none_or(holds))?;
        let pattern = section.pattern.as_ref()?;
        let mut places = pattern.iter().filter(|sign| !matches!(sign, Sign::Text(_))).count();
        let digits = whole.to_string();
        let mut rest = digits.as_str();
        let mut text = String::new();
        for &sign in pattern {
            if let Sign::Text(sign) = sign {
                text.push(sign);
                continue;
            }
            // The first place takes all digits that the others have no room for.
            places -= 1;
            let (own, later) = rest.split_at(rest.len().saturating_sub(places));
            text.push_str(if own.is_empty() && sign == Sign::Digit { "0" } else { own });
            rest = later;
        }
        Some(text)
    }
}

fn condition(section: &str) -> Option<(&'static [Ordering], f64)> {
    COMPARISONS.into_iter().find_map(|(opening, orderings)| {
        let (limit, _) = section.split_once(opening)?.1.split_once(']')?;
        Some((orderings, limit.trim().parse().ok()?))
    })
}

fn pattern(section: &str) -> Option<Vec<Sign>> {
    let mut pattern = Vec::new();
    let mut signs = section.chars();
    while let Some(sign) = signs.next() {
        match sign {
            '0' => pattern.push(Sign::Digit),
            '#' if pattern.contains(&Sign::Digit) => pattern.push(Sign::Digit),
            '#' => pattern.push(Sign::OptionalDigit),
            '\\' => pattern.push(Sign::Text(signs.next()?)),
            '"' => pattern.extend(signs.by_ref().take_while(|&sign| sign != '"').map(Sign::Text)),
            '-' | ' ' | '(' | ')' => pattern.push(Sign::Text(sign)),
            // These leave room as wide as the next character.
            '_' | '*' => _ = signs.next(),
            '[' => {
                // A colour, a condition or a locale shows nothing, but a currency does.
                let inside = String::from_iter(signs.by_ref().take_while(|&sign| sign != ']'));
                if inside.starts_with('$') && !inside.starts_with("$-") {
                    return None;
                }
            }
            _ => return None,
        }
    }
    while pattern.pop_if(|sign| *sign == Sign::Text(' ')).is_some() {}
    let is_padded = pattern.iter().filter(|&&sign| sign == Sign::Digit).count() > 1;
    let has_zero_in_front =
        pattern.iter().find(|sign| !matches!(sign, Sign::Text('(' | ' '))) == Some(&Sign::Text('0'));
    // Text behind the digits is a unit.
    let ends_in_digit = matches!(pattern.last(), Some(Sign::Digit | Sign::OptionalDigit));
    ((is_padded || has_zero_in_front) && ends_in_digit).then_some(pattern)
}
