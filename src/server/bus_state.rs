//! How a server stands with its bus.

use super::Server;
use crate::error::Error;

/// How an authority or a gateway is doing, from [`Server::bus_state`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum BusState {
    /// A gateway has no world, for this reason, and takes no client. It goes on asking for one.
    Joining(String),
    /// All is well.
    Live,
    /// A gateway has had no tick for over a second. Its players stay until its `timeout` has passed.
    Stalled,
    /// Another authority has taken the world over, and the gateways with it. This one should stop, and not save.
    Superseded,
    /// A gateway cannot serve this world, and has stopped trying.
    Failed(Error),
}

impl Server {
    /// How it is doing as an authority or as a gateway. `None` if it is neither.
    pub fn bus_state(&self) -> Option<&BusState> {
        self.authority.as_ref().map(|it| it.state()).or_else(|| self.gateway.as_ref().map(|it| it.state()))
    }
}
