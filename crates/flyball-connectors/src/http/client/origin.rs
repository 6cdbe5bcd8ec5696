//! What a request may take along when a server sends it on, by a redirect or by the link to a next page.
//!
//! No secret goes to another origin, unless the flow trusts that.

use flyball_component::Secrets;
use http::header::CONTENT_ENCODING;
use url::Url;

use super::Request;

/// Any other header may hold a key.
const PUBLIC_HEADERS: [&str; 9] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "content-encoding",
    "content-length",
    "content-type",
    "idempotency-key",
    "range",
    "user-agent",
];

/// Whether a request's body may go to another origin.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BodyPrivacy {
    /// Unless a secret is found in it.
    Ordinary,
    Secret,
}

/// A request is not sent to another origin.
#[derive(Debug, thiserror::Error)]
#[error(
    "it was sent on to {origin}, and its {part} may hold a secret; \
     if you trust that server, call it directly or add it to the `trusted_origins` of `call_http`"
)]
pub(super) struct SecretInRequest {
    origin: String,
    part: &'static str,
}

/// A step's secrets, and who may have them besides the server that it calls.
pub(super) struct Trust {
    pub secrets: Secrets,
    pub origins: Vec<Url>,
}

impl Trust {
    /// Whether `to` may have all that `from` gets. That holds for the same host's usual port for TLS too.
    pub fn extends(&self, from: &Url, to: &Url) -> bool {
        let is_upgrade = to.scheme() == "https" && from.port().is_none() && to.port().is_none();
        let origin = to.origin();
        from.origin() == origin
            || (is_upgrade && from.host() == to.host())
            || self.origins.iter().any(|trusted| trusted.origin() == origin)
    }

    /// Makes `request` fit for its URL, to which `from` has led and trust does not extend.
    pub fn strip(
        &self,
        request: &mut Request,
        from: &Url,
        privacy: BodyPrivacy,
    ) -> Result<(), SecretInRequest> {
        let refusal = |part| SecretInRequest { origin: request.url.origin().ascii_serialization(), part };
        if self.may_hold_secret(request, privacy) {
            return Err(refusal("body"));
        }
        if repeats_secret_parameter(from, &request.url) {
            return Err(refusal("query"));
        }
        let headers = request.headers.iter().filter(|(name, _)| PUBLIC_HEADERS.contains(&name.as_str()));
        let headers = headers.map(|(name, value)| (name.clone(), value.clone())).collect();
        request.headers = headers;
        Ok(())
    }

    fn may_hold_secret(&self, request: &Request, privacy: BodyPrivacy) -> bool {
        let body = &request.body;
        if body.is_empty() {
            return false;
        }
        // A compressed body cannot be searched.
        if privacy == BodyPrivacy::Secret || request.headers.contains_key(CONTENT_ENCODING) {
            return true;
        }
        // Without its zeros, the ASCII in UTF-16 shows too.
        let text = String::from_utf8_lossy(body).replace('\0', "");
        let as_form = text.replace('+', " ");
        let as_form = percent_encoding::percent_decode_str(&as_form).decode_utf8_lossy();
        let as_json = text.replace("\\\"", "\"").replace("\\n", "\n").replace("\\\\", "\\");
        let has_secret = |text: &str| self.secrets.hide(text) != text || Secrets::has_secret_field(text);
        [&*text, &*as_form, &*as_json].into_iter().any(has_secret)
    }
}

/// A server that has moved often copies the whole query into its redirect.
fn repeats_secret_parameter(from: &Url, to: &Url) -> bool {
    let mut secret = from.query_pairs().filter(|(name, _)| Secrets::has_secret_field(&format!("{name}=")));
    secret.any(|parameter| to.query_pairs().any(|other| other == parameter))
}
