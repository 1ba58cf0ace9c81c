//! A Bevy plugin that replicates entities with [`repgraph`]. The manual's page is `docs/bevy.md`.
//!
//! | To | Start at |
//! |---|---|
//! | Say what is replicated | [`RepgraphPlugin`], [`AppExt`], [`Replicated`] |
//! | Host or join | [`NetServer`], [`NetClient`], [`LocalPlayer`] |
//! | Send events | [`ToServer`], [`ToClients`], [`FromClient`] |
//! | Move a pawn | [`LocalInput`], [`Controls`], [`Step`] |
#![forbid(unsafe_code)]

mod client;
mod components;
mod events;
mod inputs;
#[cfg(feature = "inspect")]
mod inspector;
mod mapping;
mod memory;
mod plugin;
mod pose;
mod protocol;
mod server;

pub use self::mapping::Networked;
pub use self::prelude::*;

/// All that a game needs.
pub mod prelude {
    pub use repgraph_bevy_derive::{Call, Replicate};

    pub use crate::client::NetClient;
    pub use crate::components::{
        Connection, CullDistance, Dormant, Groups, LocalPlayer, Login, Owned, OwnedBy, Owns, Pending, Possessed,
        Priority, Private, Refused, Remote, Replicated, Subscriptions,
    };
    pub use crate::events::{Connected, Disconnected, FromClient, NetError, ToClients, ToServer};
    pub use crate::inputs::{Controls, LocalInput, Step};
    #[cfg(feature = "inspect")]
    pub use crate::inspector::InspectorPlugin;
    pub use crate::plugin::{NetSystems, RepgraphPlugin, is_authority};
    pub use crate::protocol::{AppExt, Protocol};
    pub use crate::server::NetServer;
}

/// What the derives' code names. No promise covers it.
#[doc(hidden)]
pub mod __private {
    pub use crate::mapping::Mapper;
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/bevy.md")]
struct Manual;
