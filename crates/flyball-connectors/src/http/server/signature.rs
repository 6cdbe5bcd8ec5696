//! The `signature` of `read_http`: an HMAC-SHA256 of the body's bytes as they were sent, before any decompression.

use axum::http::{HeaderMap, HeaderName, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use flyball_component::BuildContext;
use flyball_component::web::Refusal;
use flyball_yaml::ConfigError;
use hmac::{Hmac, KeyInit, Mac};
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Sha256;

use crate::http::headers::header_name;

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
}

impl SignatureSettings {
    pub fn compile(self, context: &BuildContext<'_>) -> Result<Signature, ConfigError> {
        // Anyone could sign with an empty key.
        let Some(secret) = self.secret.filter(|secret| !secret.is_empty()) else {
            let problem = "`signature` needs a `secret`; if it comes from `$ENV`, set that variable";
            return Err(context.error("signature", problem));
        };
        Ok(Signature {
            header: header_name(&self.header).map_err(|error| context.error("signature", error))?,
            secret,
            prefix: self.prefix.unwrap_or_default(),
            encoding: self.encoding.unwrap_or(Encoding::Hex),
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
        let given = self.decode(header.as_bytes()).ok_or_else(|| refusal("wrong"))?;
        let mut mac =
            Hmac::<Sha256>::new_from_slice(self.secret.as_bytes()).expect("a key may have any length");
        mac.update(body);
        mac.verify_slice(&given).map_err(|_| refusal("wrong"))
    }

    fn decode(&self, header: &[u8]) -> Option<Vec<u8>> {
        let encoded = header.strip_prefix(self.prefix.as_bytes())?;
        match self.encoding {
            Encoding::Base64 => BASE64_STANDARD.decode(encoded).ok(),
            Encoding::Hex => encoded.chunks(2).map(hex_byte).collect(),
        }
    }
}

fn hex_byte(digits: &[u8]) -> Option<u8> {
    let digit = |position| char::from(*digits.get(position)?).to_digit(16);
    u8::try_from(digit(0_usize)? * 16 + digit(1)?).ok()
}
