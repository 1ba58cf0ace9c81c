//! An actor on the client, to read.

use std::fmt;

use super::held::Held;
use crate::codec::bind::ActorHeader;
use crate::ids::{ActorId, Tick};
use crate::schema::class::Class;
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::state::StateView;
use crate::schema::value::Value;

/// Who drives an actor on a client. The server is always the authority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// This client possesses it.
    Autonomous,
    /// The actor follows the server.
    Simulated,
}

/// An actor as a client has it: a state that the server had at one tick.
///
/// A property that the client may not see reads as its default: zero, empty, `None` or the first variant.
#[derive(Clone, Copy)]
pub struct Replica<'a> {
    pub(super) id: ActorId,
    /// Its `absent` holds every field that cannot be seen.
    pub(super) state: StateView<'a>,
    /// `None` for a map actor that is as it was loaded.
    pub(super) held: Option<&'a Held>,
    pub(super) horizon: u64,
}

impl<'a> Replica<'a> {
    /// Its id.
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// Its class.
    pub fn class(&self) -> &'a Class {
        self.state.class
    }

    /// One property. `None` if the actor is not a `C` and has no such component now.
    #[inline]
    pub fn get<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        self.state.get(property)
    }

    /// The whole actor as its class `C`, or its component `C`.
    pub fn read<C: Replicate>(&self) -> Option<C> {
        self.state.read()
    }

    /// Whether it is a `C`, or has the component `C` now.
    pub fn has<C: Replicate>(&self) -> bool {
        self.state.has::<C>()
    }

    /// The server tick of its last update. Zero for a map actor that has had none.
    pub fn tick(&self) -> Tick {
        Tick(self.held.map_or(0, |held| held.tick))
    }

    /// The server tick up to which this state is known to be right, even though no update came.
    ///
    /// For a sleeping actor that the client would keep out of range, it is the tick of the last update.
    pub fn confirmed_tick(&self) -> Tick {
        Tick(self.held.map_or(0, |held| held.confirmed(self.horizon)))
    }

    fn header(&self) -> ActorHeader {
        self.held.map(|held| held.header).unwrap_or_default()
    }

    /// Whether this client possesses it.
    pub fn role(&self) -> Role {
        if self.header().possessed { Role::Autonomous } else { Role::Simulated }
    }

    /// Whether this client owns it, through any chain of owners. Only then may it call on it.
    pub fn is_owned(&self) -> bool {
        self.header().owned
    }

    /// The actor that owns it, which this client may not hold.
    pub fn owner(&self) -> Option<ActorId> {
        Some(ActorId(self.header().owner)).filter(|id| id.0 != 0)
    }

    /// The actor that it is attached to or depends on, which this client holds too.
    pub fn parent(&self) -> Option<ActorId> {
        Some(ActorId(self.header().parent)).filter(|id| id.0 != 0)
    }

    /// Whether it is attached to its parent, and does not merely depend on it.
    pub fn is_attached(&self) -> bool {
        self.header().attached
    }

    /// Whether it sleeps.
    pub fn is_dormant(&self) -> bool {
        self.held.is_none_or(|held| held.channel.is_none())
    }

    /// The number that the game keeps on it. Zero until it is set.
    pub fn user_data(&self) -> u64 {
        self.held.map_or(0, |held| held.user_data)
    }
}

impl fmt::Debug for Replica<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} at tick {}", self.class().name(), self.id, self.tick())
    }
}
