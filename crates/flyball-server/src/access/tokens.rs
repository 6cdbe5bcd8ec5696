//! From a token to its caller. A named one is looked up for each request, so revoking it works at once on all servers.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flyball_component::web::{Refusal, bearer_token, check_token};
use flyball_store::StoredToken;
use jiff::Timestamp;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::{Caller, Role};
use crate::Jobs;
use crate::blocking::blocking;
use crate::refusal::{ApiResult, unavailable};

/// What the audit log calls the server's own token.
const MAIN_TOKEN_NAME: &str = "(server)";
/// The start of every named token. It lets scanners for leaked secrets find one, and spares the state most wrong guesses.
pub const NAMED_TOKEN_PREFIX: &str = "flyball_";
/// Anyone can cause a look-up, so they must not take all threads.
const MAX_LOOKUPS: usize = 16;

pub(crate) struct Authenticator {
    pub jobs: Arc<Jobs>,
    main_token: String,
    lookups: Semaphore,
    /// The tokens that have read the metrics, by hash.
    scrapers: Mutex<HashMap<String, StoredToken>>,
}

/// A token that nobody can guess.
pub fn new_token() -> std::io::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)
        .map_err(|error| std::io::Error::other(format!("cannot make a token: {error}")))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

/// A token is random and long, so a quick hash with no salt is enough.
pub(crate) fn hash(token: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(token))
}

impl Authenticator {
    pub fn new(jobs: Arc<Jobs>, main_token: String) -> Self {
        Self { jobs, main_token, lookups: Semaphore::new(MAX_LOOKUPS), scrapers: Mutex::default() }
    }

    pub async fn identify(&self, headers: &HeaderMap) -> ApiResult<Caller> {
        match self.named_token_hash(headers)? {
            Some(hash) => caller_of(self.look_up(hash).await?),
            None => Ok(Caller { name: MAIN_TOKEN_NAME.into(), role: Role::Admin }),
        }
    }

    /// Like [`Self::identify`], but while the state is down it goes by the last look-up. Metrics matter most then.
    pub async fn identify_scraper(&self, headers: &HeaderMap) -> ApiResult<()> {
        let Some(hash) = self.named_token_hash(headers)? else { return Ok(()) };
        let found = self.look_up(hash.clone()).await;
        let mut scrapers = self.scrapers.lock();
        let token = match found {
            Ok(Some(token)) => Some(scrapers.entry(hash).insert_entry(token).get().clone()),
            Ok(None) => scrapers.remove(&hash).and(None),
            Err(refusal) => Some(scrapers.get(&hash).cloned().ok_or(refusal)?),
        };
        caller_of(token).map(drop)
    }

    /// None for the server's own token.
    fn named_token_hash(&self, headers: &HeaderMap) -> ApiResult<Option<String>> {
        let Err(refusal) = check_token(headers, &self.main_token) else { return Ok(None) };
        let token = bearer_token(headers).filter(|token| token.starts_with(NAMED_TOKEN_PREFIX));
        token.map(|token| Some(hash(token))).ok_or(refusal)
    }

    async fn look_up(&self, hash: String) -> ApiResult<Option<StoredToken>> {
        let _permit = self.lookups.acquire().await;
        let found = blocking(self.jobs.clone(), |jobs| match jobs.server_store() {
            Ok(store) => store.tokens().find(hash).map_err(unavailable),
            Err(_) => Ok(None),
        });
        // The caller may be anyone, and the cause names the database.
        found.await.map_err(|_| unavailable(crate::jobs::UNUSABLE_STATE))
    }
}

fn caller_of(token: Option<StoredToken>) -> ApiResult<Caller> {
    let refusal = |detail| Refusal::new(StatusCode::UNAUTHORIZED, detail);
    let token = token.ok_or_else(|| refusal("this token is not known, or has been revoked"))?;
    if token.expires.is_some_and(|time| time <= Timestamp::now().as_microsecond()) {
        return Err(refusal("this token has expired"));
    }
    let role =
        Role::from_name(&token.role).ok_or_else(|| refusal("this server does not know the token's role"))?;
    Ok(Caller { name: token.name, role })
}
