//! The options that name a world on NATS.

use std::path::PathBuf;

use anyhow::{Context, Result};
use repgraph_nats::{NatsBus, NatsConfig};

pub(super) const URL_VARIABLE: &str = "NATS_URL";

#[derive(clap::Args)]
pub(super) struct Nats {
    /// The world's name on NATS: letters, digits, - and _
    #[arg(long, value_name = "NAME")]
    world: Option<String>,
    /// Such as nats://host:4222 or tls://user:password@host [default: $NATS_URL, which other users cannot read]
    #[arg(long, value_name = "URL", requires = "world")]
    nats: Option<String>,
    #[command(flatten)]
    access: Access,
}

#[derive(clap::Args)]
pub(super) struct Access {
    /// A NATS credentials file
    #[arg(long, value_name = "FILE")]
    nats_creds: Option<PathBuf>,
    /// Trust the authorities in this PEM file for NATS, and insist on TLS
    #[arg(long, value_name = "FILE")]
    nats_ca: Option<PathBuf>,
    /// A PEM certificate to show to NATS
    #[arg(long, value_name = "FILE", requires = "nats_key")]
    nats_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
}

impl Nats {
    pub(super) fn world(&self) -> Option<&str> {
        self.world.as_deref()
    }

    /// `None` if no world was named.
    pub(super) fn connect(&self) -> Result<Option<NatsBus>> {
        let Some(world) = &self.world else { return Ok(None) };
        let url = self.nats.clone().or_else(|| std::env::var(URL_VARIABLE).ok());
        let mut config =
            NatsConfig::new(url.with_context(|| format!("--world needs --nats URL, or {URL_VARIABLE}"))?, world);
        let Access { nats_creds, nats_ca, nats_cert, nats_key } = &self.access;
        (config.credentials, config.authorities) = (nats_creds.clone(), nats_ca.clone());
        config.identity = nats_cert.clone().zip(nats_key.clone());
        Ok(Some(NatsBus::connect(config)?))
    }
}

impl Access {
    pub(super) fn to_arguments(&self) -> Vec<String> {
        let Self { nats_creds, nats_ca, nats_cert, nats_key } = self;
        let files = [("creds", nats_creds), ("ca", nats_ca), ("cert", nats_cert), ("key", nats_key)];
        files.iter().filter_map(|(flag, file)| Some(format!("--nats-{flag}={}", file.as_ref()?.display()))).collect()
    }
}
