//! The TLS options of an address, and the certificates that they name.

use std::path::Path;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::options::{Options, take};
use crate::{Error, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum TlsMode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// The TLS options of a URL, which mean what they do to `psql` and `mysql`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Tls {
    pub mode: TlsMode,
    /// The file of trusted authorities, if not the system's.
    authorities: Option<String>,
    /// The files of the client's certificate and key.
    pub identity: Option<(String, String)>,
}

impl Tls {
    pub(super) fn take_from(options: &mut Options) -> Result<Self, String> {
        let authorities = take(options, &["sslrootcert", "sslca"]);
        let written = take(options, &["sslmode"]).map(|mode| mode.to_ascii_lowercase().replace('_', "-"));
        let mode = match (written.as_deref(), authorities.as_deref()) {
            (Some("disable" | "disabled"), _) => TlsMode::Disable,
            (Some("verify-full" | "verify-identity"), _) | (None, Some("system")) => TlsMode::VerifyFull,
            (Some("verify-ca"), _) | (None | Some("require" | "required"), Some(_)) => TlsMode::VerifyCa,
            (Some("require" | "required"), None) => TlsMode::Require,
            (None | Some("allow" | "prefer" | "preferred"), _) => TlsMode::Prefer,
            _ => return Err("`sslmode` must be disable, prefer, require, verify-ca or verify-full".into()),
        };
        let identity = match (take(options, &["sslcert"]), take(options, &["sslkey"])) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => return Err("`sslcert` and `sslkey` must be given together".into()),
        };
        Ok(Self { mode, authorities: authorities.filter(|file| file != "system"), identity })
    }

    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone"
    )]
    pub fn provider() -> CryptoProvider {
        ring::default_provider()
    }

    /// The authorities to trust; none if the mode verifies nothing.
    pub fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        match &self.authorities {
            _ if self.mode < TlsMode::VerifyCa => Ok(Vec::new()),
            Some(file) => Self::read_certificates(file),
            None => Ok(rustls_native_certs::load_native_certs().certs),
        }
    }

    /// The error for a handshake that failed.
    pub fn refusal(reason: &str) -> Error {
        let advice = if reason.contains("UnknownIssuer") {
            "; to trust your own authority, name its file in `sslrootcert`"
        } else if reason.contains("not valid for name") {
            "; use the name in the certificate, or sslmode=verify-ca"
        } else {
            ""
        };
        Error::new(Kind::Denied, format!("{reason}{advice}"))
    }

    pub fn read_certificates(file: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
        let certificates = CertificateDer::pem_file_iter(Path::new(file)).and_then(Iterator::collect);
        let certificates: Vec<_> = certificates.map_err(|error| unreadable(file, error))?;
        if certificates.is_empty() {
            return Err(unreadable(file, "it holds no certificate in PEM form"));
        }
        Ok(certificates)
    }

    pub fn read_key(file: &str) -> Result<PrivateKeyDer<'static>, Error> {
        PrivateKeyDer::from_pem_file(file).map_err(|error| unreadable(file, error))
    }
}

fn unreadable(file: &str, reason: impl std::fmt::Display) -> Error {
    Error::new(Kind::Denied, format!("cannot use {file} for TLS: {reason}"))
}
