//! The inspector's settings.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};

use crate::error::{Error, Result};

/// Sixteen random letters and digits are 95 bits, which is too many to guess.
const MIN_TOKEN_LEN: usize = 16;
const MAX_TOKEN_LEN: usize = 256;

/// Where the page is served, and who may see it. Start from the default, and change the fields that you need.
///
/// ```no_run
/// use repgraph_inspect::{Inspector, InspectorConfig};
///
/// let mut config = InspectorConfig::default();
/// config.listen = "0.0.0.0:7780".parse()?;
/// config.token = Some(std::env::var("INSPECTOR_TOKEN")?);
/// let inspector = Inspector::with_config(config)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct InspectorConfig {
    /// `127.0.0.1:7780` by default. Port 0 picks a free one. Any address but loopback needs a [`token`](Self::token).
    pub listen: SocketAddr,
    /// A secret that a page must give before it is shown anything: 16 to 256 letters, digits and `-._~`. None by
    /// default.
    pub token: Option<String>,
    /// The DNS names by which browsers may ask for the page, besides `localhost`, with no port. They need a
    /// [`token`](Self::token). An IP address need not be listed. None by default.
    pub host_names: Vec<String>,
}

impl Default for InspectorConfig {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 7780).into(), token: None, host_names: Vec::new() }
    }
}

impl InspectorConfig {
    pub(crate) fn validate(&self) -> Result<()> {
        if let Some(name) = self.host_names.iter().find(|name| name.is_empty() || !is_made_of(name, b"-._")) {
            return Err(Error::BadHostName { name: name.clone() });
        }
        match (&self.token, self.host_names.first()) {
            (Some(token), _) => {
                let is_good = (MIN_TOKEN_LEN..=MAX_TOKEN_LEN).contains(&token.len()) && is_made_of(token, b"-._~");
                if is_good { Ok(()) } else { Err(Error::BadToken) }
            }
            (None, _) if !self.listen.ip().to_canonical().is_loopback() => {
                Err(Error::TokenRequired { host: self.listen.to_string() })
            }
            (None, Some(name)) => Err(Error::TokenRequired { host: name.clone() }),
            (None, None) => Ok(()),
        }
    }
}

fn is_made_of(text: &str, marks: &[u8]) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(&byte))
}

/// Leaves the token out, since configs end up in logs.
impl fmt::Debug for InspectorConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InspectorConfig")
            .field("listen", &self.listen)
            .field("token", &self.token.as_ref().map(|_| "(hidden)"))
            .field("host_names", &self.host_names)
            .finish()
    }
}
