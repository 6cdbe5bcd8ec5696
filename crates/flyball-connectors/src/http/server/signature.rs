//! The `signature` of `read_http`: an HMAC-SHA256 of the body's bytes as they were sent, before any decompression.
//!
//! Stripe signs the time together with the body, so that an old request cannot be sent again.

use axum::http::{HeaderMap, HeaderName, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_component::BuildContext;
use flyball_component::web::Refusal;
use flyball_yaml::ConfigError;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Sha256;

use crate::http::headers::header_name;

/// As in Stripe's own libraries.
const MAX_AGE_SECONDS: u64 = 300;

#[derive(Deserialize, JsonSchema)]
pub(super) struct SignatureSettings {
    /// The header that holds it, such as `X-Hub-Signature-256`.
    header: String,
    /// The key that the sender signs with.
    secret: Option<String>,
    /// What comes before it in the header, such as `sha256=`. Default: nothing.
    prefix: Option<String>,
    /// `hex` or `base64`. Default: `hex`.
    #[schemars(with = "Option<String>")]
    encoding: Option<Encoding>,
    /// `stripe` for a header such as `t=TIME,v1=SIGNATURE`, which signs the time too. Default: `stripe` for the
    /// header `Stripe-Signature`, and otherwise `body`.
    #[schemars(with = "Option<String>")]
    scheme: Option<Scheme>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Scheme {
    Body,
    Stripe,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    Hex,
    Base64,
}

#[derive(PartialEq)]
pub(super) struct Signature {
    header: HeaderName,
    secret: String,
    prefix: String,
    encoding: Encoding,
    scheme: Scheme,
}

impl SignatureSettings {
    pub fn compile(self, context: &BuildContext<'_>) -> Result<Signature, ConfigError> {
        // Anyone could sign with an empty key.
        let Some(secret) = self.secret.filter(|secret| !secret.is_empty()) else {
            let problem = "`signature` needs a `secret`; if it comes from `$ENV`, set that variable";
            return Err(context.error("signature", problem));
        };
        let header = header_name(&self.header).map_err(|error| context.error("signature", error))?;
        let default_scheme = if header == "stripe-signature" { Scheme::Stripe } else { Scheme::Body };
        Ok(Signature {
            header,
            secret,
            prefix: self.prefix.unwrap_or_default(),
            encoding: self.encoding.unwrap_or(Encoding::Hex),
            scheme: self.scheme.unwrap_or(default_scheme),
        })
    }
}

impl Signature {
    /// Refuses a request that is not signed with the secret. The comparison takes constant time.
    pub fn check(&self, headers: &HeaderMap, body: &[u8]) -> Result<(), Refusal> {
        let refusal = |problem| {
            Refusal::new(
                StatusCode::UNAUTHORIZED,
                format_args!("the signature in `{}` is {problem}", self.header),
            )
        };
        let header = headers.get(&self.header).ok_or_else(|| refusal("missing"))?;
        let mut mac =
            Hmac::<Sha256>::new_from_slice(self.secret.as_bytes()).expect("a key may have any length");
        if self.scheme == Scheme::Body {
            mac.update(body);
            return self.matches(mac, header.as_bytes()).then_some(()).ok_or_else(|| refusal("wrong"));
        }
        let header = header.to_str().unwrap_or_default();
        let time = values_of(header, "t").next().ok_or_else(|| refusal("wrong"))?;
        mac.update(format!("{time}.").as_bytes());
        mac.update(body);
        // While a secret is being replaced, there is a signature for each.
        if !values_of(header, "v1").any(|given| self.matches(mac.clone(), given.as_bytes())) {
            return Err(refusal("wrong"));
        }
        match time.parse::<i64>() {
            Ok(time) if time.abs_diff(Timestamp::now().as_second()) <= MAX_AGE_SECONDS => Ok(()),
            _ => Err(refusal("not from within 5 minutes of now; check both clocks")),
        }
    }

    fn matches(&self, mac: Hmac<Sha256>, given: &[u8]) -> bool {
        self.decode(given).is_some_and(|given| mac.verify_slice(&given).is_ok())
    }

    fn decode(&self, header: &[u8]) -> Option<Vec<u8>> {
        let encoded = header.strip_prefix(self.prefix.as_bytes())?;
        match self.encoding {
            Encoding::Base64 => BASE64_STANDARD.decode(encoded).ok(),
            Encoding::Hex => encoded.chunks(2).map(hex_byte).collect(),
        }
    }
}

/// The values of `name` in a header such as `a=1,b=2,b=3`.
fn values_of<'a>(header: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    header.split(',').filter_map(move |item| item.trim().strip_prefix(name)?.strip_prefix('='))
}

fn hex_byte(digits: &[u8]) -> Option<u8> {
    let digit = |position| char::from(*digits.get(position)?).to_digit(16);
    u8::try_from(digit(0_usize)? * 16 + digit(1)?).ok()
}
