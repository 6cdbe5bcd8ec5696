//! Decimal numbers in text.

/// A decimal number in text, taken apart without copying.
pub(crate) struct Digits<'a> {
    text: &'a str,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

impl<'a> Digits<'a> {
    /// Takes what databases take for a number: also `+1`, `.5`, `007` and surrounding spaces.
    pub fn parse(text: &'a str) -> Option<Self> {
        let digits = |text: &'a str| text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let text = text.trim_ascii();
        let (whole, rest) = digits(text.strip_prefix(['-', '+']).unwrap_or(text));
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), digits);
        let exponent =
            if rest.is_empty() { 0 } else { rest.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into() };
        (whole.len() + fraction.len() > 0).then_some(Self { text, whole, fraction, exponent })
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes())
    }

    fn len(&self) -> usize {
        self.whole.len() + self.fraction.len()
    }

    fn leading_zeros(&self) -> usize {
        self.all().take_while(|&digit| digit == b'0').count()
    }

    fn trailing_zeros(&self) -> usize {
        self.all().rev().take_while(|&digit| digit == b'0').count()
    }

    fn significant(&self) -> impl Iterator<Item = u8> {
        self.all().take(self.len() - self.trailing_zeros()).skip(self.leading_zeros())
    }

    /// The decimal places as written, with trailing zeros.
    pub fn written_places(&self) -> i64 {
        self.fraction.len() as i64 - self.exponent
    }

    /// How many digits stand before the point; negative for small fractions.
    pub fn magnitude(&self) -> i64 {
        self.whole.len() as i64 - self.leading_zeros() as i64 + self.exponent
    }

    /// Whether rounding to `places` changes nothing.
    pub fn fits_places(&self, places: i64) -> bool {
        let excess = self.written_places() - places;
        excess <= 0 || self.trailing_zeros() as i64 >= excess.min(self.len() as i64)
    }

    /// The number times ten to the power of `places`, cut to a whole number, if that fits.
    pub fn scaled(&self, places: i64) -> Option<i128> {
        let shift = places - self.written_places();
        let mut kept = self.all().take((self.len() as i64 + shift.min(0)).max(0) as usize);
        let size =
            kept.try_fold(0_i128, |size, digit| size.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        let size = size.checked_mul(10_i128.checked_pow(shift.max(0).try_into().ok()?)?)?;
        Some(if self.text.starts_with('-') { -size } else { size })
    }

    pub fn to_i64(&self) -> Option<i64> {
        if let Ok(whole) = self.text.parse() {
            return Some(whole);
        }
        self.scaled(0).filter(|_| self.fits_places(0))?.try_into().ok()
    }

    pub fn nearest_double(&self) -> f64 {
        self.text.parse().unwrap_or(f64::NAN)
    }

    /// The floating-point number from which these digits can be had again, if there is one.
    pub fn to_double(&self) -> Option<f64> {
        let float = self.nearest_double();
        let is_kept = (float.is_normal() && self.significant().count() <= 15) || self.is_spelled_by(float);
        is_kept.then_some(float)
    }

    /// The same for single precision.
    pub fn to_single(&self) -> Option<f32> {
        self.text.parse().ok().filter(|&float: &f32| self.is_spelled_by(float))
    }

    fn is_spelled_by(&self, float: impl std::fmt::LowerExp) -> bool {
        let spells =
            |text: String| Digits::parse(&text).is_some_and(|it| it.significant().eq(self.significant()));
        match self.significant().count() {
            0 => true,
            18.. => false,
            count => spells(format!("{float:e}")) || spells(format!("{float:.*e}", count - 1)),
        }
    }
}
