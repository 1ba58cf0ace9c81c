//! The components by which a game says who is connected, whose an entity is, and who sees it.

use bevy_ecs::prelude::*;
use repgraph::{ActorId, ConnectionId, GroupId};

use crate::server::actors::Link;

/// Marks an entity to be replicated, with its `Transform`, its `ChildOf` and its registered components.
///
/// One with a `Transform` is sent to the viewers near it, a child goes with its parent, and any other goes to everyone.
#[derive(Component, Clone, Copy, Debug, Default)]
#[require(Link)]
pub struct Replicated;

/// On a client, an entity of the server's. It is added last, so observe it to find the entity whole.
#[derive(Component, Clone, Copy, Debug)]
#[component(immutable)]
pub struct Remote(pub(crate) ActorId);

impl Remote {
    /// Its id, for the engine's own API.
    pub fn id(self) -> ActorId {
        self.0
    }
}

/// What a client logged in with. Its entity is spawned with this, and is accepted unless an observer of it adds
/// [`Refused`] or [`Pending`].
#[derive(Component, Clone, Debug, Default)]
pub struct Login(pub Vec<u8>);

/// Turns a login away with this reason, or ends a connection that was accepted.
#[derive(Component, Clone, Debug)]
pub struct Refused(pub String);

/// Keeps a login waiting until it is removed, while the game checks a ticket.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Pending;

/// A player that was accepted. Insert [`Refused`] to disconnect it. Despawning does so too, but triggers no event.
///
/// Its viewer follows its pawn, unless the entity has a `Transform` of its own.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Connection(pub(crate) Option<ConnectionId>);

impl Connection {
    /// Its id, for the engine's own API. The [`LocalPlayer`] has none.
    pub fn id(self) -> Option<ConnectionId> {
        self.0
    }
}

/// Spawn one for the player at a listen server, or for one who plays alone. It is a connection like any other, whose
/// client is this very world.
#[derive(Component, Clone, Copy, Debug, Default)]
#[require(Connection, Login)]
pub struct LocalPlayer;

/// Gives an entity to a connection, or to another replicated entity. Only its owner may call on it.
#[derive(Component, Clone, Copy, Debug)]
#[relationship(relationship_target = Owns)]
pub struct OwnedBy(pub Entity);

/// What an entity owns. That outlives it, unless the game calls `despawn_related::<Owns>()`.
#[derive(Component, Debug, Default)]
#[relationship_target(relationship = OwnedBy)]
pub struct Owns(Vec<Entity>);

/// Makes an entity its owner's pawn, which gets that player's inputs. Of the clients, only that one sees this.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Possessed;

/// The plugin puts this on what the player at this machine owns.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Owned;

/// Sends an entity only to its owner, and to the subscribers of its [`Groups`].
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Private;

/// An entity is sent to the subscribers of these groups at any distance. The first is also the one that sees its
/// properties whose condition is `group`.
#[derive(Component, Clone, Debug, Default)]
pub struct Groups(pub Vec<GroupId>);

/// The [`Groups`] that a connection subscribes to.
#[derive(Component, Clone, Debug, Default)]
pub struct Subscriptions(pub Vec<GroupId>);

/// How far away an entity is sent, in place of its class's distance.
#[derive(Component, Clone, Copy, Debug)]
pub struct CullDistance(pub f32);

/// An entity's share of a tight budget, in place of its class's.
#[derive(Component, Clone, Copy, Debug)]
pub struct Priority(pub f32);

/// Lets an entity sleep, and so cost the engine nothing. A change wakes it for long enough to be sent.
#[derive(Component, Clone, Copy, Debug, Default)]
pub struct Dormant;
