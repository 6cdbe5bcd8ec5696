//! The cryptography behind TLS.

/// To be called before any use of TLS.
pub fn install_crypto_provider() {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
