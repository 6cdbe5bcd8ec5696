//! The cryptography behind TLS.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// To be called before any use of TLS.
pub fn install_crypto_provider() {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The process's provider. A program that embeds Flyball may have installed its own.
pub fn crypto_provider() -> Arc<CryptoProvider> {
    install_crypto_provider();
    CryptoProvider::get_default().expect("one has been installed").clone()
}
