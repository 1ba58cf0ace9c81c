//! How a client decides that it reached the right server.

use std::path::Path;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::identity::read_certificates;
use crate::io::settings::crypto_provider;
use crate::{Error, Fingerprint, Result};

/// Which certificates a client accepts. There is no way to accept them all.
#[derive(Clone, Debug)]
pub struct Trust(pub(crate) Arc<dyn ServerCertVerifier>);

impl Trust {
    /// Accepts the one certificate with this fingerprint, whatever its names and dates.
    pub fn fingerprint(fingerprint: Fingerprint) -> Self {
        Self(Arc::new(Pinned { fingerprint, algorithms: crypto_provider().signature_verification_algorithms }))
    }

    /// Accepts a current certificate for the server's name, from an authority that the operating system trusts.
    pub fn system() -> Result<Self> {
        Self::authorities(rustls_native_certs::load_native_certs().certs, "the operating system's store")
    }

    /// Accepts a current certificate for the server's name, from an authority in this PEM file.
    pub fn authorities_from_pem_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::authorities(read_certificates(path.as_ref())?, &path.as_ref().display().to_string())
    }

    fn authorities(certificates: Vec<CertificateDer<'static>>, source: &str) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        match WebPkiServerVerifier::builder_with_provider(Arc::new(roots), crypto_provider()).build() {
            Ok(verifier) => Ok(Self(verifier)),
            Err(_) => Err(Error::Certificate(format!("there is no usable certificate authority in {source}"))),
        }
    }
}

/// Checks the certificate by its hash, and the server's hold on its key as TLS always does.
#[derive(Debug)]
struct Pinned {
    fingerprint: Fingerprint,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (shown, pinned) = (Fingerprint::of(certificate), self.fingerprint);
        if shown == pinned {
            return Ok(ServerCertVerified::assertion());
        }
        Err(rustls::Error::General(format!("the server's fingerprint is {shown}, but the client expects {pinned}")))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
