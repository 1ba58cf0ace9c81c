//! A server's certificate and key.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use ring::{hkdf, hmac};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::io::settings::crypto_provider;
use crate::{Error, Fingerprint, Result};

/// The certificate chain and the private key with which a server proves who it is.
#[derive(Clone)]
pub struct Identity {
    pub(crate) key: Arc<CertifiedKey>,
    fingerprint: Fingerprint,
    /// Drawn from the private key, which is the one secret that outlives the process.
    secret: hkdf::Prk,
    is_generated: bool,
}

impl Identity {
    /// Reads a certificate chain, with the server's own certificate first, and its unencrypted private key.
    pub fn from_pem_files(certificate: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self> {
        let (chain_path, key_path) = (certificate.as_ref(), key.as_ref());
        let chain = read_certificates(chain_path)?;
        let key = PrivateKeyDer::from_pem_file(key_path)
            .map_err(|cause| pem_error("unencrypted private key", key_path, cause))?;
        Self::new(chain, key).map_err(|cause| {
            let (chain, key) = (chain_path.display(), key_path.display());
            Error::Certificate(match cause {
                rustls::Error::InconsistentKeys(_) => {
                    format!("the private key in {key} does not belong to the first certificate in {chain}")
                }
                rustls::Error::InvalidCertificate(cause) => format!("the certificate in {chain} is not valid: {cause}"),
                _ => format!("the private key in {key} is not a usable ECDSA (P-256, P-384), Ed25519 or RSA key"),
            })
        })
    }

    /// Makes a new self-signed certificate, for development. Clients pin its [`fingerprint`](Self::fingerprint).
    ///
    /// Browsers are shown [short-lived ones](crate::QuicServer::browser_fingerprints) in its place.
    pub fn generate() -> Result<Self> {
        Self::self_signed(None)
    }

    pub(crate) fn self_signed(valid: Option<Range<SystemTime>>) -> Result<Self> {
        let generate = || -> Result<Self, Box<dyn std::error::Error>> {
            let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
            let mut params = rcgen::CertificateParams::new(["localhost".to_owned()])?;
            if let Some(valid) = valid {
                (params.not_before, params.not_after) = (valid.start.into(), valid.end.into());
            }
            let chain = vec![params.self_signed(&key)?.der().clone()];
            Ok(Self { is_generated: true, ..Self::new(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))? })
        };
        generate().map_err(|cause| Error::Certificate(format!("cannot generate a certificate: {cause}")))
    }

    /// What a client passes to [`Trust::fingerprint`](crate::Trust::fingerprint).
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub(crate) fn is_generated(&self) -> bool {
        self.is_generated
    }

    pub(crate) fn reset_key(&self, instance: &str) -> hmac::Key {
        self.secret.expand(&[instance.as_bytes()], hmac::HMAC_SHA256).expect("HKDF can give one hash's length").into()
    }

    fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, rustls::Error> {
        let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, b"repgraph stateless reset").extract(key.secret_der());
        let key = CertifiedKey::from_der(chain, key, &crypto_provider())?;
        Ok(Self {
            fingerprint: Fingerprint::of(key.end_entity_cert()?),
            key: Arc::new(key),
            secret,
            is_generated: false,
        })
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Identity").field("fingerprint", &self.fingerprint).finish_non_exhaustive()
    }
}

/// Every certificate in a PEM file, of which there must be at least one.
pub(crate) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .and_then(|chain: Vec<_>| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .map_err(|cause| pem_error("certificate", path, cause))
}

fn pem_error(what: &'static str, path: &Path, cause: pem::Error) -> Error {
    let cause = match cause {
        pem::Error::Io(cause) => cause.to_string(),
        pem::Error::NoItemsFound => format!("the file holds no {what} in PEM form"),
        cause => format!("the PEM text is damaged ({cause})"),
    };
    Error::Pem { what, path: path.to_owned(), cause }
}
