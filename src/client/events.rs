//! What the client tells the game.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::held::Held;
use super::view::Replica;
use crate::error::DisconnectReason;
use crate::ids::{ActorId, ClassId, Tick};
use crate::schema::call::Payload;
use crate::schema::class::{Class, Storage};
use crate::schema::collection::{ElementChange, Elements};
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::state::{State, StateView, Stored};
use crate::schema::value::Value;
use crate::wire::bunch::RemoveReason;

/// Something that happened on the client, in order. The replica is already up to date with all of them.
///
/// An event about an actor starts with a [`Notice`]. While you handle it, [`Client::actor`](crate::Client::actor) gives
/// that actor, even if it has left since. [`Removed`](Self::Removed) brings the actor along instead.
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

/// One update of an actor: the states before and after it.
#[derive(Clone)]
pub struct Change {
    pub(super) class: Arc<Class>,
    /// The fields that have a notice.
    pub(super) fields: u64,
    /// Each with the fields that could not be seen.
    pub(super) old: (State, u64),
    pub(super) new: (State, u64),
}

impl Change {
    fn views(&self) -> [StateView<'_>; 2] {
        [&self.old, &self.new].map(|(state, hidden)| state.view(&self.class, *hidden))
    }

    fn noticed<C: Replicate, T>(&self, property: Property<C, T>) -> Option<usize> {
        self.class.locate(property, 0).filter(|field| self.fields >> field & 1 != 0)
    }

    /// Whether the property changed, or was received and is `notify_always`.
    pub fn has<C: Replicate, T>(&self, property: Property<C, T>) -> bool {
        self.noticed(property).is_some()
    }

    /// The property's old value, if it [changed](Self::has).
    pub fn old<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        Some(self.views()[0].value(self.noticed(property)?))
    }

    /// The property's value after this update, if it [changed](Self::has).
    pub fn value<C: Replicate, T: Value>(&self, property: Property<C, T>) -> Option<T> {
        Some(self.views()[1].value(self.noticed(property)?))
    }

    /// What happened to each element of a list or a map. A byte string has no elements.
    pub fn elements<C: Replicate, T: Elements>(&self, property: Property<C, T>) -> Vec<ElementChange<T::Key, T::Item>> {
        let Some(field) = self.noticed(property).map(|field| &self.class.fields[field]) else { return Vec::new() };
        let Storage::Heap(index) = field.storage else { return Vec::new() };
        match (&self.old.0.heap[index], &self.new.0.heap[index]) {
            (Stored::Collection(old), Stored::Collection(new)) => old.changes_to::<T>(new, &field.kind),
            _ => Vec::new(),
        }
    }

    /// Whether the optional component `C` was inserted.
    pub fn inserted<C: Replicate>(&self) -> bool {
        self.views().map(|view| view.has::<C>()) == [false, true]
    }

    /// The optional component `C` as it last was, if it was removed.
    pub fn removed<C: Replicate>(&self) -> Option<C> {
        let [old, new] = self.views();
        old.read().filter(|_| !new.has::<C>())
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.class.fields_in(self.fields).map(|(_, field)| &field.name)).finish()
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

pub(super) enum Queued {
    Plain(ClientEvent),
    /// With the actor's place, which it keeps until its removal is polled.
    About(u32, ClientEvent),
    Removal(u32, RemoveReason, u64),
}

/// The events that the game has not polled, and about how much memory they take.
#[derive(Default)]
pub(super) struct Events {
    queue: VecDeque<(Queued, usize)>,
    pub(super) bytes: usize,
}

impl Events {
    /// `extra` is what it holds on the heap.
    #[inline]
    pub(super) fn push(&mut self, event: Queued, extra: usize) {
        self.bytes += size_of::<(Queued, usize)>() + extra;
        self.queue.push_back((event, extra));
    }

    /// Counts memory that an event in the queue may be the last to hold, until all that are there now are polled.
    #[inline]
    pub(super) fn charge(&mut self, bytes: usize) {
        if let Some((_, extra)) = self.queue.back_mut() {
            (*extra, self.bytes) = (*extra + bytes, self.bytes + bytes);
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Queued> {
        let (event, extra) = self.queue.pop_front()?;
        self.bytes -= size_of::<(Queued, usize)>() + extra;
        Some(event)
    }
}
