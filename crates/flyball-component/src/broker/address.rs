//! Where a broker is.
//!
//! An address displays without its login, so it is safe in logs and errors.

use std::fmt::{self, Display};

use flyball_yaml::ConfigError;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::component::BuildContext;

const DEFAULT_HOST: &str = "127.0.0.1";

/// The URL schemes of a protocol.
#[derive(Clone, Copy, Debug)]
pub struct Schemes {
    /// Without TLS. A URL with no scheme gets this.
    pub plain: &'static str,
    /// With TLS.
    pub tls: &'static str,
}

/// A step's setting `url`.
#[derive(Clone)]
pub struct BrokerAddress {
    url: Url,
    uses_tls: bool,
}

/// The login in a URL, percent-decoded.
pub struct Login {
    /// The user, or a token.
    pub user: String,
    /// The password, if the URL has one.
    pub password: Option<String>,
}

impl BrokerAddress {
    /// Checks the setting `url`. Without it, the broker is on this machine.
    pub fn from_setting(
        url: Option<&str>,
        schemes: Schemes,
        context: &BuildContext<'_>,
    ) -> Result<Self, ConfigError> {
        #[cfg(feature = "tls")]
        crate::tls::install_crypto_provider();
        Self::parse(url.unwrap_or(DEFAULT_HOST), schemes).ok_or_else(|| {
            let Schemes { plain, tls } = schemes;
            let advice = format!(
                "`url` must be `{plain}://HOST:PORT` or `{tls}://HOST:PORT`, maybe with `USER:PASSWORD@` before the host"
            );
            context.error("url", advice)
        })
    }

    /// None unless `text` has a host, and one of the `schemes` or none.
    pub fn parse(text: &str, schemes: Schemes) -> Option<Self> {
        let url = if text.contains("://") {
            Url::parse(text).ok()?
        } else {
            Url::parse(&format!("{}://{text}", schemes.plain)).ok()?
        };
        let uses_tls = url.scheme() == schemes.tls;
        let has_known_scheme = uses_tls || url.scheme() == schemes.plain;
        (has_known_scheme && url.has_host()).then_some(Self { url, uses_tls })
    }

    /// The whole URL, including its login.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Whether it has the scheme for TLS.
    pub fn uses_tls(&self) -> bool {
        self.uses_tls
    }

    /// The login, if the URL has a user.
    pub fn login(&self) -> Option<Login> {
        if self.url.username().is_empty() {
            return None;
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some(Login { user: decode(self.url.username()), password: self.url.password().map(decode) })
    }
}

impl Display for BrokerAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.url.scheme(), self.url.host_str().unwrap_or_default())?;
        if let Some(port) = self.url.port() {
            write!(formatter, ":{port}")?;
        }
        Ok(())
    }
}
