//! What a client tells the game.

use repgraph::{ClientEvent as Event, DisconnectReason as Reason, RemoveReason as Removal};

use super::ClientObject;
use crate::handles::{Handle, Object};
use crate::pointers::Growing;
use crate::status::{Status, guard_poll};
use crate::value::Slice;

/// What has happened on a client. Ignore a kind that you do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ClientEventKind {
    /// The server accepted the login.
    Connected = 1,
    /// The connection ended. `reason` is a `RepgraphDisconnectReason`, and `data` says it in words.
    Disconnected,
    /// An actor came.
    Spawned,
    /// The match has started, and this actor is in it.
    BeginPlay,
    /// The properties in `changed` did.
    Changed,
    /// Its owner changed, or whether this client possesses it.
    OwnerChanged,
    /// What it is attached to changed.
    ParentChanged,
    /// The actor `other`, which it refers to, came.
    Resolved,
    /// The actor `other`, which it refers to, left.
    Unresolved,
    /// A call on an actor. `data` is the struct of `call`.
    Call,
    /// An actor left, for a `RepgraphRemoveReason`. It can be read until the next poll.
    Removed,
    /// A message. `data` is the struct of `call`.
    Message,
    /// The match has started.
    MatchStarted,
    /// The server reset its world, and every actor was removed.
    WorldReset,
}

/// Why an actor left a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum RemoveReason {
    /// It lives on, out of this client's sight.
    NotRelevant = 1,
    /// It was despawned.
    Destroyed,
    /// Its level is not loaded here.
    LevelUnloaded,
    /// The server let go of it, and the client may keep it as its own.
    TornOff,
}

/// Why a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum DisconnectReason {
    /// The other side fell silent.
    TimedOut = 1,
    /// The server's game refused the login.
    Refused,
    /// The server's game ended it.
    ByServer,
    /// The client's game ended it.
    ByClient,
    /// The two differ in version, schema or map.
    Mismatch,
    /// A limit was passed.
    Limit,
    /// One side broke the protocol.
    Protocol,
    /// The transport lost it, or could not make it.
    Transport,
}

impl DisconnectReason {
    pub(crate) fn of(reason: &Reason) -> Self {
        match reason {
            Reason::TimedOut => Self::TimedOut,
            Reason::Refused(_) => Self::Refused,
            Reason::ByServer(_) => Self::ByServer,
            Reason::ByClient(_) => Self::ByClient,
            Reason::Mismatch(_) => Self::Mismatch,
            Reason::Limit(_) => Self::Limit,
            Reason::Transport(_) => Self::Transport,
            _ => Self::Protocol,
        }
    }
}

/// One event. The fields that its kind does not use are zero.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ClientEvent {
    /// `sizeof(RepgraphClientEvent)`
    pub struct_size: u32,
    /// A `RepgraphClientEventKind`.
    pub kind: u32,
    /// The actor that it is about.
    pub actor: u64,
    /// What `repgraph_client_set_user_data` gave that actor.
    pub user_data: u64,
    /// The server's tick.
    pub tick: u64,
    /// A bit for each property that changed: see `repgraph_schema_find_mask`.
    pub changed: u64,
    /// Another actor.
    pub other: u64,
    /// The number of the actor's class.
    pub class_index: u32,
    /// The number of the call or the message.
    pub call: u32,
    /// Why an actor or the connection ended.
    pub reason: u32,
    /// Bytes that are the library's, and last until the next poll.
    pub data: Slice,
}

// SAFETY: it begins with its size, and has only numbers and pointers.
unsafe impl Growing for ClientEvent {
    const NAME: &str = "event";
}

impl ClientObject {
    /// `None` for an event that this API has no kind for.
    fn describe(&mut self) -> Option<ClientEvent> {
        use ClientEventKind as Kind;
        let (event, mut out) = (self.event.as_ref()?, ClientEvent::zeroed());
        if let Some(notice) = event.notice() {
            (out.actor, out.user_data, out.tick) = (notice.id.0, notice.user_data, notice.tick.0);
            out.class_index = notice.class.index() as u32;
        }
        if let Event::Call(_, payload) | Event::Message { payload, .. } = event {
            (out.call, out.data) = self.lent_by_event.call(self.engine.schema(), payload.get());
        }
        let kind = match event {
            Event::Connected => Kind::Connected,
            Event::Disconnected { reason, .. } => {
                out.reason = DisconnectReason::of(reason) as u32;
                out.data = self.lent_by_event.bytes(reason.to_string().as_bytes());
                Kind::Disconnected
            }
            Event::Spawned(_) => Kind::Spawned,
            Event::BeginPlay(_) => Kind::BeginPlay,
            Event::Changed(_, change) => {
                out.changed = change.changed_members();
                Kind::Changed
            }
            Event::OwnerChanged(_) => Kind::OwnerChanged,
            Event::ParentChanged(_) => Kind::ParentChanged,
            Event::Resolved(_, other) | Event::Unresolved(_, other) => {
                out.other = other.0;
                if matches!(event, Event::Resolved(..)) { Kind::Resolved } else { Kind::Unresolved }
            }
            Event::Call(..) => Kind::Call,
            Event::Removed(_, reason, _) => {
                out.reason = match reason {
                    Removal::Destroyed => RemoveReason::Destroyed,
                    Removal::LevelUnloaded => RemoveReason::LevelUnloaded,
                    Removal::TornOff => RemoveReason::TornOff,
                    _ => RemoveReason::NotRelevant,
                } as u32;
                Kind::Removed
            }
            Event::Message { tick, .. } => {
                out.tick = tick.0;
                Kind::Message
            }
            Event::MatchStarted => Kind::MatchStarted,
            Event::WorldReset { .. } => Kind::WorldReset,
            _ => return None,
        };
        Some(ClientEvent { kind: kind as u32, ..out })
    }
}

/// The next event. Poll until there is none. Until the next poll, its actor can be read even if that has left.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_poll_event(client: Handle, event: *mut ClientEvent) -> Status {
    guard_poll(|| {
        let fill = ClientEvent::filler(event)?;
        ClientObject::with(client, |client| {
            client.lent_by_event.clear();
            loop {
                client.event = client.engine.poll_event();
                let described = client.describe();
                if described.is_some() || client.event.is_none() {
                    return Ok(described.map(fill));
                }
            }
        })
    })
}
