//! What can go wrong, and why a connection ends.

use crate::ids::{Actor, ActorId, ConnectionId};

/// The result of a call into the library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A call that fails changes nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The actor was despawned.
    #[error("{0:?} was despawned")]
    StaleActor(Actor),
    /// The connection has ended.
    #[error("connection {0} has ended")]
    StaleConnection(ConnectionId),
    /// The client does not hold that actor.
    #[error("this client does not hold actor {0}")]
    UnknownActor(ActorId),
    /// The id is zero, or belongs to a living actor or to the map.
    #[error("actor id {0} is not free: it is zero, or belongs to a living actor or to the map")]
    IdTaken(ActorId),
    /// The type was not added to the schema.
    #[error("{0} is not in the schema (add it to the SchemaBuilder on both sides)")]
    NotInSchema(&'static str),
    /// The actor's class does not have that component, or it is not inserted now.
    #[error("this {class} has no {part}")]
    #[non_exhaustive]
    Missing {
        /// The actor's class.
        class: String,
        /// What it lacks.
        part: &'static str,
    },
    /// A value does not fit what its property or call declares.
    #[error("{place} {problem}")]
    #[non_exhaustive]
    Value {
        /// The property or call.
        place: String,
        /// What is wrong with the value.
        problem: ValueError,
    },
    /// The link would make an actor its own owner or parent.
    #[error("that would make a cycle of owners, attachments and dependencies")]
    Cycle,
    /// The server called the owner of an actor that no client owns.
    #[error("actor {0} is not owned by a client, so a client call has nowhere to run")]
    NotOwned(ActorId),
    /// A limit was reached.
    #[error("{name} is limited to {limit}")]
    #[non_exhaustive]
    Limit {
        /// The setting that raises the limit, or the thing that is limited.
        name: &'static str,
        /// Its value.
        limit: usize,
    },
    /// A setting, an argument or the schema makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// A datagram was not used.
    #[error("datagram not used: {0}")]
    Datagram(#[from] DatagramError),
}

impl Error {
    #[cold]
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }
}

/// What is wrong with a value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ValueError {
    /// A number is NaN, or it is infinite where that is not allowed.
    #[error("is NaN or infinite")]
    NotFinite,
    /// A number is outside its `range`, or too large for its `precision`.
    #[error("is {value}; its range is {min}..={max} (widen range, or coarsen precision)")]
    #[non_exhaustive]
    OutOfRange {
        /// The number.
        value: f64,
        /// The least that it may be.
        min: f64,
        /// The most that it may be.
        max: f64,
    },
    /// A string, a list or a map is longer than its `max_len`.
    #[error("is {len} {unit}; its limit is {max_len} (raise max_len)")]
    #[non_exhaustive]
    TooLong {
        /// Its length.
        len: usize,
        /// The most that it may be.
        max_len: usize,
        /// What the lengths count.
        unit: &'static str,
    },
    /// A quaternion's length is zero.
    #[error("is not a rotation: its length is zero")]
    ZeroRotation,
    /// Two keys of a map quantize to the same value.
    #[error("has two keys that quantize to the same value")]
    DuplicateKey,
    /// A list has no element at an index.
    #[error("has no element {index}; its length is {len}")]
    #[non_exhaustive]
    NoSuchIndex {
        /// The index.
        index: usize,
        /// The list's length.
        len: usize,
    },
    /// A map has no element at a key.
    #[error("has no element with that key")]
    NoSuchKey,
    /// A [`DynValue`](crate::DynValue) is not of the declared type.
    #[error("is of the wrong type: it takes {expected}")]
    #[non_exhaustive]
    WrongType {
        /// What would fit, in words.
        expected: String,
    },
}

/// Why a datagram was not used. The connection goes on unless it says otherwise, so a game may ignore these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DatagramError {
    /// The datagram is damaged, or belongs to another connection.
    #[error("it is damaged, or belongs to another connection")]
    Foreign,
    /// The datagram ends in the middle of something.
    #[error("it is cut short")]
    Truncated,
    /// The datagram breaks the protocol.
    #[error("{0}")]
    Malformed(&'static str),
    /// The game has not polled its events, so the sender must send it again later.
    #[error("too many events wait to be polled")]
    Backlog,
}

/// Why a connection ended. Both sides get the same reason, unless the link is too broken to carry it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DisconnectReason {
    /// Nothing was heard from the other side for too long.
    #[error("timed out")]
    TimedOut,
    /// The server's game refused the login.
    #[error("login refused: {0}")]
    Refused(String),
    /// The server's game ended the connection.
    #[error("closed by the server: {0}")]
    ByServer(String),
    /// The client's game ended the connection.
    #[error("closed by the client: {0}")]
    ByClient(String),
    /// The two sides differ in protocol version, schema or map.
    #[error("{0}")]
    Mismatch(String),
    /// A limit was passed. The text names its setting.
    #[error("limit passed: {0}")]
    Limit(String),
    /// One side broke the protocol.
    #[error("protocol error: {0}")]
    Protocol(String),
    /// The transport lost the connection.
    #[error("transport: {0}")]
    Transport(String),
}
