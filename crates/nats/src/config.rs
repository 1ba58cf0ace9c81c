//! Where the bus is, and how to be let in.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// Players wait meanwhile, so it does not back off.
const RECONNECT_PERIOD: Duration = Duration::from_millis(200);
/// After a few go unanswered, it tries another server of the cluster.
const PING_PERIOD: Duration = Duration::from_secs(1);
/// How many messages the client may hold for a server that does not read.
const CLIENT_CAPACITY: usize = 64;

/// Which NATS, and which world on it. The bus carries every secret of that world.
#[derive(Clone)]
#[non_exhaustive]
pub struct NatsConfig {
    /// Such as `nats://host:4222`, `tls://user:password@host` or `nats://token@host`. For a cluster, several with
    /// commas between.
    pub url: String,
    /// Up to 64 letters, digits, `-` and `_`.
    pub world: String,
    /// A `.creds` file, with a user's JWT and seed.
    pub credentials: Option<PathBuf>,
    /// A PEM file with the authorities to trust in place of the system's. It makes TLS a must, as `tls://` does.
    pub authorities: Option<PathBuf>,
    /// The PEM files of a certificate and its key, for a server that asks for one. It makes TLS a must too.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl NatsConfig {
    /// With no credentials but those in the URL.
    pub fn new(url: impl Into<String>, world: impl Into<String>) -> Self {
        Self { url: url.into(), world: world.into(), credentials: None, authorities: None, identity: None }
    }

    fn servers(&self) -> Result<Vec<ServerAddr>> {
        // The URL is not repeated, since it may hold a password.
        let wrong = |cause| Error::Config(format!("the NATS URL is not one like nats://host:4222: {cause}"));
        self.url.split(',').map(|url| url.trim().parse().map_err(wrong)).collect()
    }

    pub(crate) async fn connect(&self) -> Result<Client> {
        let servers = self.servers()?;
        let identity = self.identity.iter().flat_map(|(certificate, key)| [certificate, key]);
        for file in self.credentials.iter().chain(&self.authorities).chain(identity) {
            std::fs::File::open(file)
                .map_err(|cause| Error::Config(format!("cannot read {}: {cause}", file.display())))?;
        }
        let mut options = ConnectOptions::new()
            .name(format!("repgraph {}", self.world))
            .require_tls(self.authorities.is_some() || self.identity.is_some())
            .ping_interval(PING_PERIOD)
            .client_capacity(CLIENT_CAPACITY)
            .reconnect_delay_callback(|attempts| if attempts <= 1 { Duration::ZERO } else { RECONNECT_PERIOD });
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match servers.iter().find_map(|server| Some((server.username()?, server.password()))) {
            Some((user, Some(password))) => options.user_and_password(decode(user), decode(password)),
            Some((token, None)) => options.token(decode(token)),
            None => options,
        };
        if let Some(file) = &self.credentials {
            let wrong = |cause| Error::Config(format!("{} is no NATS credentials file: {cause}", file.display()));
            options = options.credentials_file(file).await.map_err(wrong)?;
        }
        options = self.authorities.clone().into_iter().fold(options, ConnectOptions::add_root_certificates);
        if let Some((certificate, key)) = self.identity.clone() {
            options = options.add_client_certificate(certificate, key);
        }
        options.connect(&servers).await.map_err(|error| {
            let advice = match error.kind() {
                ConnectErrorKind::AuthorizationViolation | ConnectErrorKind::Authentication => {
                    " (check the user and the password, the token or the credentials)"
                }
                _ => "",
            };
            Error::Connect { address: addresses(&servers), cause: format!("{error}{advice}") }
        })
    }
}

fn addresses(servers: &[ServerAddr]) -> String {
    servers.iter().map(|server| format!("{}:{}", server.host(), server.port())).collect::<Vec<_>>().join(", ")
}

impl fmt::Debug for NatsConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NatsConfig({:?} at {})", self.world, addresses(&self.servers().unwrap_or_default()))
    }
}
