//! OAuth 2.0 client credentials (RFC 6749, section 4.4).

use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::MessageError;
use flyball_json::{Object, Value};
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request, Url};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::auth::{basic, bearer};
use super::{Http, url};

/// A token is renewed this long before it expires, or after nine tenths of a short life.
const MARGIN: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
pub(crate) struct OAuthSettings {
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

#[derive(Deserialize, PartialEq)]
enum Encoding {
    #[serde(rename = "application/x-www-form-urlencoded")]
    Form,
    #[serde(rename = "application/json")]
    Json,
}

/// One token at a time, shared by all calls of a step.
pub(crate) struct Tokens {
    settings: OAuthSettings,
    endpoint: Url,
    /// Held while a token is fetched, so that a thousand calls fetch one.
    current: Mutex<Option<Token>>,
}

struct Token {
    header: HeaderValue,
    renew_at: Option<Instant>,
}

impl Tokens {
    pub(crate) fn new(settings: OAuthSettings) -> Result<Arc<Self>, String> {
        if settings.client.secret.is_none()
            && settings.client.authentication != Some(ClientAuthentication::Public)
        {
            return Err("`client` needs a `secret`; if it comes from `$ENV`, set that variable".into());
        }
        let path = settings.endpoints.as_ref().map_or("/oauth2/token", |endpoints| &endpoints.token);
        let joined = format!("{}/{}", settings.authority.trim_end_matches('/'), path.trim_start_matches('/'));
        let endpoint = url::parse(if path.contains("://") { path } else { &joined });
        let endpoint = endpoint.map_err(|failure| failure.to_string().replace("`url`", "`authority`"))?;
        Ok(Arc::new(Self { settings, endpoint, current: Mutex::default() }))
    }

    pub(super) fn client_secret(&self) -> Option<String> {
        self.settings.client.secret.clone()
    }

    /// An `Authorization` header that has not expired and is not the one that was `refused`.
    pub(super) async fn get(
        &self,
        http: &Arc<Http>,
        refused: Option<HeaderValue>,
    ) -> Result<HeaderValue, MessageError> {
        let mut current = self.current.lock().await;
        let is_good = |token: &&Token| {
            Some(&token.header) != refused.as_ref() && token.renew_at.is_none_or(|time| Instant::now() < time)
        };
        if let Some(token) = current.as_ref().filter(is_good) {
            return Ok(token.header.clone());
        }
        let token = self
            .fetch(http)
            .await
            .map_err(|failure| failure.with_context(" (while getting an OAuth2 token)"))?;
        Ok(current.insert(token).header.clone())
    }

    async fn fetch(&self, http: &Arc<Http>) -> Result<Token, MessageError> {
        let asked = Instant::now();
        let answer = if let Value::Object(answer) = http.send(self.request()?).await?.content()? {
            answer
        } else {
            Object::new()
        };
        let token = answer.get(&"access_token".into()).and_then(Value::as_str);
        let header = bearer(
            token.ok_or_else(|| MessageError::new("decode", 502, "the answer has no `access_token`"))?,
        )?;
        let life = answer
            .get(&"expires_in".into())
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.to_text().parse().ok()?).ok());
        Ok(Token { header, renew_at: life.and_then(|life| asked.checked_add(life - MARGIN.min(life / 10))) })
    }

    fn request(&self) -> Result<Request, MessageError> {
        let OAuthSettings { client, scopes, audiences, request: how, .. } = &self.settings;
        let mut request = Request::new(Method::POST, self.endpoint.clone());
        let (scope, audience, secret) =
            (scopes.join(" "), audiences.join(" "), client.secret.as_deref().unwrap_or_default());
        let mut fields =
            vec![("grant_type", "client_credentials"), ("scope", &scope), ("audience", &audience)];
        if client.authentication == Some(ClientAuthentication::Basic) {
            let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request.headers_mut().insert(AUTHORIZATION, basic(&encoded(&client.id), &encoded(secret))?);
        } else {
            fields.extend([("client_id", client.id.as_str()), ("client_secret", secret)]);
        }
        fields.retain(|(_, value)| !value.is_empty());
        let (kind, body) = if how.as_ref().is_some_and(|how| how.encoding == Encoding::Json) {
            (
                "application/json",
                Value::Object(fields.into_iter().map(|(name, value)| (name, value.into())).collect())
                    .to_string(),
            )
        } else {
            (
                "application/x-www-form-urlencoded",
                form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish(),
            )
        };
        request.headers_mut().extend([
            (CONTENT_TYPE, HeaderValue::from_static(kind)),
            (ACCEPT, HeaderValue::from_static("application/json")),
        ]);
        *request.body_mut() = Some(body.into());
        Ok(request)
    }
}
