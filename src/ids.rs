//! Ids and units, as types that cannot be mixed up.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::Duration;

/// The server's handle to an actor. It dies with the actor, and never comes to mean another one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Actor {
    pub(crate) row: Row,
    pub(crate) generation: u32,
}

impl Actor {
    /// A small number that no other living actor has, for indexing a table of your own. It is reused.
    pub fn index(self) -> usize {
        self.row.index()
    }
}

/// An actor's index in the world's columns. A row outlives its actor while any connection needs it, and is then reused.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct Row(u32);

impl Row {
    #[inline(always)]
    pub(crate) const fn new(number: u32) -> Self {
        Self(number)
    }

    #[inline(always)]
    pub(crate) const fn get(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }

    /// For SIMD loads, and for comparing slices: only those of plain numbers compile to a `memcmp`.
    #[inline(always)]
    pub(crate) fn numbers(rows: &[Self]) -> &[u32] {
        bytemuck::cast_slice(rows)
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The number by which a connection's two ends name an awake actor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ChannelIndex(u32);

impl ChannelIndex {
    #[inline(always)]
    pub(crate) const fn new(number: u32) -> Self {
        Self(number)
    }

    #[inline(always)]
    pub(crate) const fn get(self) -> u32 {
        self.0
    }

    #[inline(always)]
    pub(crate) const fn index(self) -> usize {
        self.0 as usize
    }
}

/// An actor's name on both sides of the wire and over time. Zero is not an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ActorId(pub u64);

/// The server's handle to one client. It dies with the connection, and never comes to mean another one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnectionId {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl ConnectionId {
    /// A small number that no other open connection has, for indexing a table of your own. It is reused.
    pub fn index(self) -> usize {
        self.index as usize
    }

    /// On a gateway, stands for a player who is connected to another machine. No connection has such an index.
    pub(crate) fn elsewhere(player: u32) -> Self {
        Self { index: player | 1 << 31, generation: 0 }
    }

    pub(crate) fn is_elsewhere(self) -> bool {
        self.index >> 31 != 0
    }

    /// For the C API. No promise covers it.
    #[doc(hidden)]
    #[inline]
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.index)
    }

    #[doc(hidden)]
    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

/// A class's place in its [`Schema`](crate::Schema).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ClassId(pub(crate) u16);

impl ClassId {
    /// Classes count from zero, in the order that they were added to the schema.
    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

/// A team, party or room. The game picks the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GroupId(pub u64);

/// A streaming level. The game picks the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LevelId(pub u32);

/// A world of its own coordinates, such as a dungeon instance. The game picks the numbers, and zero is the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpaceId(pub u32);

/// The number of a server tick. It never wraps, and arithmetic on it saturates.
///
/// ```
/// # use repgraph::Tick;
/// let reloaded_at = Tick(100) + 8;
/// assert_eq!((reloaded_at.since(Tick(100)), Tick(100).since(reloaded_at)), (8, 0));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tick(pub u64);

impl Tick {
    /// The ticks since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<u64> for Tick {
    type Output = Self;

    fn add(self, ticks: u64) -> Self {
        Self(self.0.saturating_add(ticks))
    }
}

impl Sub<u64> for Tick {
    type Output = Self;

    fn sub(self, ticks: u64) -> Self {
        Self(self.0.saturating_sub(ticks))
    }
}

impl AddAssign<u64> for Tick {
    fn add_assign(&mut self, ticks: u64) {
        *self = *self + ticks;
    }
}

impl SubAssign<u64> for Tick {
    fn sub_assign(&mut self, ticks: u64) {
        *self = *self - ticks;
    }
}

/// A moment, counted from any start that the game likes. The library never reads a clock.
///
/// ```
/// # use std::time::Instant;
/// let start = Instant::now();
/// let now = repgraph::Time::from(start.elapsed());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Time(u64);

impl Time {
    /// The start.
    pub const ZERO: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The time since `earlier`, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier))
    }

    pub(crate) fn nanos_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

pub(crate) fn nanos(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos().into())
}

impl From<Duration> for Time {
    fn from(since_start: Duration) -> Self {
        Self(nanos(since_start))
    }
}

impl From<Time> for Duration {
    fn from(time: Time) -> Self {
        time.since(Time::ZERO)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, later_by: Duration) -> Self {
        Self(self.0.saturating_add(nanos(later_by)))
    }
}

impl AddAssign<Duration> for Time {
    fn add_assign(&mut self, later_by: Duration) {
        *self = *self + later_by;
    }
}

macro_rules! display_as_number {
    ($($id:ty),*) => {$(
        impl fmt::Display for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

display_as_number!(ActorId, GroupId, LevelId, SpaceId, Tick);

impl fmt::Display for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.index, self.generation)
    }
}
