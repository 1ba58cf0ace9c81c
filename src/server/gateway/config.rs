//! A gateway's own settings.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::schema::Schema;
use crate::server::Server;

pub(in crate::server) const MAX_NAME_BYTES: usize = 200;

type SetUp = Arc<dyn Fn(&mut Server) -> Result<()> + Send + Sync>;

/// What a [gateway](Server::new_gateway) does not take from its authority.
#[derive(Clone)]
#[non_exhaustive]
pub struct GatewayConfig {
    /// What the authority's game knows it by, such as the address that players reach it at. Up to 200 bytes.
    pub name: String,
    /// Whether it takes every actor, or only the regions that its viewers are near.
    ///
    /// By default it takes all only if the game has filters or nodes of its own, since those can read any actor.
    pub whole_world: Option<bool>,
    game: Option<(Schema, SetUp)>,
}

impl GatewayConfig {
    /// A gateway with no game code. It takes the schema from its authority.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), whole_world: None, game: None }
    }

    /// For a game with filters or nodes of its own. Give it the authority's schema, and the function that sets those on
    /// the authority. That is run for each world that the gateway joins.
    #[must_use]
    pub fn set_up(self, schema: Schema, set_up: impl Fn(&mut Server) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { game: Some((schema, Arc::new(set_up))), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.name.len() > MAX_NAME_BYTES {
            return Err(Error::Limit { name: "a gateway's name, in bytes,", limit: MAX_NAME_BYTES });
        }
        Ok(())
    }

    pub(super) fn schema(&self) -> Option<&Schema> {
        self.game.as_ref().map(|(schema, _)| schema)
    }

    pub(super) fn run_set_up(&self, server: &mut Server) -> Result<()> {
        self.game.as_ref().map_or(Ok(()), |(_, set_up)| set_up(server))
    }
}

impl fmt::Debug for GatewayConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GatewayConfig({:?}, whole_world {:?}, {:?})", self.name, self.whole_world, self.schema())
    }
}
