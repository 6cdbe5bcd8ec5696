//! OAuth 2.0 client credentials (RFC 6749, section 4.4).
//!
//! However many calls need a token at once, one is fetched.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::MessageError;
use flyball_json::Value;
use http::Method;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::Url;

use super::auth::{basic, bearer};
use super::body::{FORM, JSON, attach_body};
use super::origin::BodyPrivacy;
use super::{HttpClient, Request, parse_url};

/// A token is renewed this long before it expires, or after nine tenths of a short life.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);

/// The settings under `oauth2`.
#[derive(Deserialize)]
pub struct OAuthSettings {
    authority: String,
    #[serde(rename = "grant")]
    _grant: Option<Grant>,
    client: OAuthClient,
    endpoints: Option<Endpoints>,
    request: Option<TokenRequest>,
    #[serde(default)]
    scopes: Vec<String>,
    #[serde(default)]
    audiences: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Grant {
    ClientCredentials,
}

#[derive(Deserialize)]
struct OAuthClient {
    id: String,
    secret: Option<String>,
    authentication: Option<ClientAuthentication>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
enum ClientAuthentication {
    #[serde(rename = "client_secret_post")]
    Post,
    #[serde(rename = "client_secret_basic")]
    Basic,
    #[serde(rename = "none")]
    Public,
}

#[derive(Deserialize)]
struct Endpoints {
    token: String,
}

#[derive(Deserialize)]
struct TokenRequest {
    encoding: Encoding,
}

#[derive(Deserialize)]
enum Encoding {
    #[serde(rename = "application/x-www-form-urlencoded")]
    Form,
    #[serde(rename = "application/json")]
    Json,
}

/// Why no token could ever be fetched with some [`OAuthSettings`].
#[derive(Debug, thiserror::Error)]
pub enum OAuthSettingsError {
    /// The client is not public, and has no secret.
    #[error("`client` needs a `secret`; if it comes from `$ENV`, set that variable")]
    MissingSecret,
    /// The token endpoint is not an HTTP URL.
    #[error("{}", .0.to_string().replace("`url`", "`authority`"))]
    InvalidEndpoint(MessageError),
}

/// The current token, shared by all calls of a step.
pub struct TokenCache {
    settings: OAuthSettings,
    endpoint: Url,
    /// Held while a token is fetched.
    current: Mutex<Option<Token>>,
}

struct Token {
    header: HeaderValue,
    renew_at: Option<Instant>,
}

impl TokenCache {
    /// Checks the settings. Nothing is fetched yet.
    pub fn new(settings: OAuthSettings) -> Result<Arc<Self>, OAuthSettingsError> {
        let is_public = settings.client.authentication == Some(ClientAuthentication::Public);
        if settings.client.secret.is_none() && !is_public {
            return Err(OAuthSettingsError::MissingSecret);
        }
        let endpoint = parse_url(&settings.token_url()).map_err(OAuthSettingsError::InvalidEndpoint)?;
        Ok(Arc::new(Self { settings, endpoint, current: Mutex::default() }))
    }

    pub(super) fn client_secret(&self) -> Option<String> {
        self.settings.client.secret.clone()
    }

    /// An `Authorization` header that has not expired and is not the one that was `refused`.
    pub(super) async fn get(
        &self,
        client: &Arc<HttpClient>,
        refused: Option<HeaderValue>,
    ) -> Result<HeaderValue, MessageError> {
        let mut current = self.current.lock().await;
        if let Some(token) = &*current
            && token.is_fresh()
            && refused.as_ref() != Some(&token.header)
        {
            return Ok(token.header.clone());
        }
        let fetched = self.fetch(client).await;
        let token = fetched.map_err(|error| error.with_context(" (while getting an OAuth2 token)"))?;
        Ok(current.insert(token).header.clone())
    }

    async fn fetch(&self, client: &Arc<HttpClient>) -> Result<Token, MessageError> {
        let requested_at = Instant::now();
        let answer = client.send_with(self.request()?, BodyPrivacy::Secret).await?.content()?;
        let Some(token) = answer.field("access_token").and_then(Value::as_str) else {
            return Err(MessageError::new("decode", 502, "the answer has no `access_token`"));
        };
        let lifetime = answer.field("expires_in").and_then(seconds);
        let usable_time = lifetime.map(|lifetime| lifetime - RENEWAL_MARGIN.min(lifetime / 10));
        let renew_at = usable_time.and_then(|time| requested_at.checked_add(time));
        Ok(Token { header: bearer(token)?, renew_at })
    }

    fn request(&self) -> Result<Request, MessageError> {
        let settings = &self.settings;
        let client = &settings.client;
        let secret = client.secret.as_deref().unwrap_or_default();
        let scope = settings.scopes.join(" ");
        let audience = settings.audiences.join(" ");

        let mut request = Request::new(Method::POST, self.endpoint.clone());
        let headers = &mut request.headers;
        let mut fields =
            vec![("grant_type", "client_credentials"), ("scope", &scope), ("audience", &audience)];
        if client.authentication == Some(ClientAuthentication::Basic) {
            headers.insert(AUTHORIZATION, basic(&form_encoded(&client.id), &form_encoded(secret))?);
        } else {
            fields.extend([("client_id", client.id.as_str()), ("client_secret", secret)]);
        }
        fields.retain(|(_, value)| !value.is_empty());

        let content_type = match settings.request {
            Some(TokenRequest { encoding: Encoding::Json }) => JSON,
            Some(TokenRequest { encoding: Encoding::Form }) | None => FORM,
        };
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.insert(ACCEPT, HeaderValue::from_static(JSON));
        let body = Value::Object(fields.into_iter().map(|(name, value)| (name, value.into())).collect());
        attach_body(&body, &mut request)?;
        Ok(request)
    }
}

impl OAuthSettings {
    fn token_url(&self) -> String {
        let path = self.endpoints.as_ref().map_or("/oauth2/token", |endpoints| &endpoints.token);
        if path.contains("://") {
            return path.into();
        }
        format!("{}/{}", self.authority.trim_end_matches('/'), path.trim_start_matches('/'))
    }
}

impl Token {
    fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|time| Instant::now() < time)
    }
}

/// Servers give a number or a string.
fn seconds(value: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(value.to_text().parse().ok()?).ok()
}

fn form_encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
