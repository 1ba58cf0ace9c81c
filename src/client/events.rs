//! What the client tells the game.

use std::fmt;

use super::change::Change;
use super::held::Held;
use super::view::Replica;
use crate::error::DisconnectReason;
use crate::ids::{ActorId, ClassId, Tick};
use crate::schema::call::Payload;
use crate::schema::descriptor::Replicate;
use crate::wire::bunch::RemoveReason;

/// Something that happened on the client, in order. The replica is already up to date with all of them.
///
/// An event about an actor starts with a [`Notice`]. While you handle it, [`Client::actor`](crate::Client::actor) gives
/// that actor, even if it has left since. [`Removed`](Self::Removed) brings the actor along instead.
///
/// ```
/// use repgraph::{Client, ClientEvent, Replicate};
///
/// #[derive(Replicate, Debug)]
/// struct Door {
///     is_open: bool,
/// }
///
/// fn handle(client: &Client, event: ClientEvent) {
///     match event {
///         ClientEvent::Spawned(notice) if notice.is::<Door>() => {
///             println!("a door, open: {:?}", client.get(notice.id, Door::IS_OPEN));
///         }
///         ClientEvent::Changed(notice, change) if change.has(Door::IS_OPEN) => println!("door {} swings", notice.id),
///         ClientEvent::Removed(_, why, remains) => println!("{:?} left: {why:?}", remains.replica().read::<Door>()),
///         ClientEvent::Disconnected { reason, .. } => println!("{reason}"),
///         _ => {}
///     }
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ClientEvent {
    /// The server accepted the login.
    Connected,
    /// The connection ended. The replica stays as it was.
    #[non_exhaustive]
    Disconnected {
        /// Why.
        reason: DisconnectReason,
    },
    /// An actor came, with all its properties, its owner and its role.
    Spawned(Notice),
    /// The match has started, and this actor is in it. It follows the spawn notice, once.
    BeginPlay(Notice),
    /// Properties or components changed, in one whole update.
    Changed(Notice, Change),
    /// Its role or its owner changed.
    OwnerChanged(Notice),
    /// What it is attached to or depends on changed.
    ParentChanged(Notice),
    /// An actor that this one refers to came.
    Resolved(Notice, ActorId),
    /// An actor that this one refers to left.
    Unresolved(Notice, ActorId),
    /// A client call or a multicast.
    Call(Notice, Payload),
    /// An actor left, and this is how it last was.
    Removed(Notice, RemoveReason, Remains),
    /// The server sent a message.
    #[non_exhaustive]
    Message {
        /// The tick that it was sent in.
        tick: Tick,
        /// The message.
        payload: Payload,
    },
    /// The match has started. For map actors, this is their begin-play notice.
    MatchStarted,
    /// The server reset the world. Every actor was removed, and the map is as it was loaded.
    #[non_exhaustive]
    WorldReset {
        /// The [hash](crate::Map::hash) of the server's map, if that is now another one. The server then sends nothing
        /// until [`Client::load_map`](crate::Client::load_map) is given that map.
        new_map: Option<u64>,
    },
}

/// Which actor an event is about, and when it happened on the server.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Notice {
    /// The actor's id.
    pub id: ActorId,
    /// Its class.
    pub class: ClassId,
    /// The server's tick.
    pub tick: Tick,
    /// The number that the game keeps on it, as it is when the event is polled.
    pub user_data: u64,
    pub(super) class_type: std::any::TypeId,
    pub(super) class_name: &'static str,
}

impl Notice {
    /// Whether the actor's class is `C`.
    pub fn is<C: Replicate>(&self) -> bool {
        self.class_type == std::any::TypeId::of::<C>()
    }
}

impl fmt::Debug for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} at tick {}", self.class_name, self.id, self.tick)?;
        if self.user_data != 0 { write!(f, " with user data {}", self.user_data) } else { Ok(()) }
    }
}

impl ClientEvent {
    /// The actor that it is about, if any.
    pub fn notice(&self) -> Option<&Notice> {
        match self {
            Self::Spawned(notice)
            | Self::BeginPlay(notice)
            | Self::OwnerChanged(notice)
            | Self::ParentChanged(notice) => Some(notice),
            Self::Changed(notice, _) | Self::Resolved(notice, _) | Self::Unresolved(notice, _) => Some(notice),
            Self::Call(notice, _) | Self::Removed(notice, ..) => Some(notice),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn set_user_data(&mut self, data: u64) {
        if let Self::Spawned(notice)
        | Self::BeginPlay(notice)
        | Self::OwnerChanged(notice)
        | Self::ParentChanged(notice)
        | Self::Changed(notice, _)
        | Self::Resolved(notice, _)
        | Self::Unresolved(notice, _)
        | Self::Call(notice, _) = self
        {
            notice.user_data = data;
        }
    }
}

/// An actor that has left the replica. It is the game's own now, to keep as long as it likes.
#[derive(Clone)]
pub struct Remains(pub(super) Box<Held>);

impl Remains {
    /// Its last state.
    pub fn replica(&self) -> Replica<'_> {
        self.0.view(0)
    }
}

impl fmt::Debug for Remains {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.replica().fmt(f)
    }
}
