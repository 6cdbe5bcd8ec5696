//! The currency beside an amount. Only known names count, since other letters, as in `5 MIO` or `12 CR`, change the amount.

const SIGNS: &str = "€$£¥₹₩₽₺₪₫₴₦₱฿";
/// From ISO 4217.
const CODES: &str = "AED ARS AUD BAM BDT BGN BHD BOB BRL BYN CAD CHF CLP CNY COP CRC CZK DKK DOP DZD EGP ETB EUR GBP GEL \
    GHS GTQ HKD HRK HUF IDR ILS INR IQD IRR ISK JOD JPY KES KRW KWD KZT LBP LKR MAD MDL MKD MUR MXN MYR NGN NOK NPR NZD \
    OMR PEN PHP PKR PLN PYG QAR RON RSD RUB SAR SEK SGD THB TND TRY TWD TZS UAH UGX USD UYU UZS VES VND XAF XOF ZAR";
/// One with a dot comes before the same without.
const ABBREVIATIONS: [&str; 35] = [
    "US$", "AU$", "CA$", "NZ$", "HK$", "MX$", "NT$", "R$", "A$", "C$", "S$", "SFr.", "Fr.", "Fr", "kr.",
    "kr", "Kr.", "Kr", "Rs.", "Rs", "Rp", "RM", "RMB", "zł", "Kč", "Ft", "lei", "лв.", "руб.", "грн", "TL",
    "Euro", "euro", "円", "元",
];

/// `text` without a currency and spaces at its ends.
pub(super) fn without_currency(text: &str) -> &str {
    let mut text = text.trim();
    if text.contains(char::is_alphabetic) {
        let names = || CODES.split(' ').chain(ABBREVIATIONS);
        let in_front = |name| text.strip_prefix(name).filter(|rest| !rest.starts_with(char::is_alphabetic));
        let behind = |name| text.strip_suffix(name).filter(|rest| !rest.ends_with(char::is_alphabetic));
        text = names().find_map(in_front).or_else(|| names().find_map(behind)).unwrap_or(text);
    }
    text.trim_matches(|sign: char| sign.is_whitespace() || (!sign.is_ascii_digit() && SIGNS.contains(sign)))
}
