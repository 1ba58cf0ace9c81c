//! Whose pages may connect.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct Origins {
    /// As a browser writes them.
    allowed: Vec<String>,
    refused: AtomicU64,
}

impl Origins {
    pub(crate) fn new(origins: &[String]) -> Result<Self> {
        let written = |origin: &String| {
            as_a_browser_writes(origin).ok_or_else(|| {
                Error::Config(format!(
                    "{origin:?} is not an origin: give a scheme, an ASCII host and perhaps a port, with no path or \
                     wildcard, such as \"https://play.example.com\""
                ))
            })
        };
        Ok(Self { allowed: origins.iter().map(written).collect::<Result<_>>()?, refused: AtomicU64::new(0) })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.allowed.is_empty()
    }

    pub(super) fn admits(&self, origin: Option<&str>) -> bool {
        let is_allowed = self.allowed.iter().any(|allowed| Some(allowed.as_str()) == origin);
        self.refused.fetch_add((!is_allowed).into(), Relaxed);
        is_allowed
    }

    pub(crate) fn refused(&self) -> u64 {
        self.refused.load(Relaxed)
    }
}

/// In lower case, with no slash at its end and no default port.
fn as_a_browser_writes(origin: &str) -> Option<String> {
    let origin = origin.trim().to_ascii_lowercase();
    let (scheme, host) = origin.strip_suffix('/').unwrap_or(&origin).split_once("://")?;
    let default_port = if scheme == "http" { ":80" } else { ":443" };
    let is_plain = |part: &str, marks: &str| {
        !part.is_empty() && part.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
    };
    (is_plain(scheme, "+-.") && is_plain(host, "-._:[]"))
        .then(|| format!("{scheme}://{}", host.strip_suffix(default_port).unwrap_or(host)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_matches_as_people_write_it_and_nothing_else_does() {
        let origins = Origins::new(&[" HTTPS://Play.Example.com:443/".into(), "http://[::1]:8080".into()]).unwrap();
        assert!(origins.admits(Some("https://play.example.com")) && origins.admits(Some("http://[::1]:8080")));
        for other in ["http://play.example.com", "https://play.example.com:8443", "https://play.example.com.x", "null"]
        {
            assert!(!origins.admits(Some(other)), "{other}");
        }
        assert!(!origins.admits(None));
        assert_eq!(origins.refused(), 5);
    }

    #[test]
    fn what_is_no_origin_is_an_error() {
        for text in ["", "*", "null", "example.com", "https://*.example.com", "https://example.com/game", "https://"] {
            assert!(Origins::new(&[text.into()]).unwrap_err().to_string().contains("is not an origin"), "{text}");
        }
    }
}
