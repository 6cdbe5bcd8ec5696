//! Hashes of a string's UTF-8, in lower-case hex.

use std::fmt::Write;

use flyball_json::Value;
use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use sha2::{Digest, Sha256};

use super::{Builtin, Invocation, function};
use crate::error::{Outcome, Stop};

pub(super) const FUNCTIONS: &[Builtin] = &[
    function("md5", 0, |call| hex(&call, &Md5::digest(input(&call)?))),
    function("sha1", 0, |call| hex(&call, &<sha1::Sha1 as sha1::Digest>::digest(input(&call)?))),
    function("sha256", 0, |call| hex(&call, &Sha256::digest(input(&call)?))),
    function("hmac_sha256", 1, hmac_sha256),
];

fn hmac_sha256(call: Invocation) -> Outcome<Value> {
    // The error does not show the key.
    let Some(key) = call.arguments[0].as_str() else {
        let given = call.arguments[0].type_name();
        return Err(Stop::raise(format!("the key of hmac_sha256 must be a string, not {given}")));
    };
    call.meter.scan(key.len())?;
    let mut mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("a key may have any length");
    mac.update(input(&call)?);
    hex(&call, &mac.finalize().into_bytes())
}

fn input<'c>(call: &'c Invocation) -> Outcome<&'c [u8]> {
    let Some(text) = call.input.as_str() else {
        return call.fail("cannot be hashed, as it is not a string; use `tojson` or `tostring` first");
    };
    call.meter.scan(text.len())?;
    Ok(text.as_bytes())
}

fn hex(call: &Invocation, hash: &[u8]) -> Outcome<Value> {
    let mut text = String::with_capacity(2 * hash.len());
    for byte in hash {
        let _ = write!(text, "{byte:02x}");
    }
    call.meter.text(&text)
}
