//! What a server proves itself by: its certificate, and the key that lets it disown connections after a restart.

use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::SystemTime;

use quinn_proto::crypto::{CryptoError, HmacKey};
use ring::hmac;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

use super::web::{self, ShortLived};
use crate::{Fingerprint, Identity};

/// Shared by a server's threads, which all see a new identity at once.
#[derive(Debug)]
pub(crate) struct Credentials {
    /// Servers that shared a reset key could be made to end each other's connections (RFC 9000, 21.11).
    instance: String,
    current: RwLock<Current>,
    short_lived: Mutex<ShortLived>,
}

#[derive(Debug)]
struct Current {
    identity: Identity,
    reset_key: hmac::Key,
}

impl Credentials {
    pub(crate) fn new(identity: Identity, instance: String) -> Arc<Self> {
        Arc::new(Self {
            current: RwLock::new(Current::new(identity, &instance)),
            instance,
            short_lived: Mutex::default(),
        })
    }

    /// The reset key changes too, since the next process will know only the new identity.
    pub(crate) fn replace(&self, identity: Identity) {
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = Current::new(identity, &self.instance);
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.current().identity.fingerprint()
    }

    pub(crate) fn browser_fingerprints(&self) -> Vec<Fingerprint> {
        self.for_browsers().iter().flatten().map(Identity::fingerprint).collect()
    }

    /// The certificate that browsers are shown in place of a generated one, and the next.
    fn for_browsers(&self) -> Option<[Identity; 2]> {
        if !self.current().identity.is_generated() {
            return None;
        }
        self.short_lived.lock().unwrap_or_else(PoisonError::into_inner).at(SystemTime::now()).ok().cloned()
    }

    fn current(&self) -> RwLockReadGuard<'_, Current> {
        self.current.read().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Current {
    fn new(identity: Identity, instance: &str) -> Self {
        Self { reset_key: identity.reset_key(instance), identity }
    }
}

impl ResolvesServerCert for Credentials {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let is_browser = hello.alpn().is_some_and(|mut protocols| protocols.any(|name| name == web::PROTOCOL));
        match is_browser.then(|| self.for_browsers()).flatten() {
            Some([shown, _]) => Some(shown.key),
            None => Some(self.current().identity.key.clone()),
        }
    }
}

impl HmacKey for Credentials {
    fn sign(&self, data: &[u8], signature: &mut [u8]) {
        HmacKey::sign(&self.current().reset_key, data, signature);
    }

    fn signature_len(&self) -> usize {
        self.current().reset_key.signature_len()
    }

    fn verify(&self, data: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        HmacKey::verify(&self.current().reset_key, data, signature)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_key_on_the_same_instance_makes_the_same_resets() {
        let token = |identity: &Identity, instance: &str| {
            let mut token = [0; 32];
            Credentials::new(identity.clone(), instance.into()).sign(b"a connection id", &mut token);
            token
        };
        let (ours, theirs) = (Identity::generate().unwrap(), Identity::generate().unwrap());
        assert_eq!(token(&ours, "one"), token(&ours, "one"));
        assert_ne!(token(&ours, "one"), token(&ours, "two"));
        assert_ne!(token(&ours, "one"), token(&theirs, "one"));
    }
}
