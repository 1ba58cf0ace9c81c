//! What a connection reads during a tick. Nothing in it changes while connections are served.

use std::time::Duration;

use super::Turns;
use super::ordering::mailbox::Multicasts;
use super::scheduler::weights::PriorityWeights;
use crate::codec::cache::UpdateCache;
use crate::edition::Edition;
use crate::graph::View;
use crate::graph::node::AnyDriver;
use crate::ids::Time;
use crate::schema::Schema;
use crate::world::World;

/// The server's settings that serving a connection reads.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) max_channels: usize,
    pub(crate) max_kept_actors: usize,
    pub(crate) max_reliable_queue: usize,
    pub(crate) max_call_bytes: usize,
    /// Of the wire, as the handshake offers them.
    pub(crate) features: u64,
    pub(crate) keep_alive: Duration,
    pub(crate) timeout: Duration,
    pub(crate) login_timeout: Duration,
    pub(crate) weights: PriorityWeights,
    /// This tick's shares of `max_range_changes`, if that is set.
    pub(crate) turns: Option<Turns>,
    /// Whether the journal must hear of each actor that becomes relevant, or stops being so.
    pub(crate) records_sight: bool,
    pub(crate) serving: Serving,
}

/// What a pass over the connections does. Only a gateway has any but the first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Serving {
    Tick,
    /// Later ticks are waiting, so this one sends nothing.
    SilentTick,
    /// No tick has come, so it only keeps the connections alive.
    NoTick,
}

pub(crate) struct Frame<'a> {
    pub(crate) world: &'a World,
    pub(crate) view: View<'a>,
    pub(crate) driver: &'a dyn AnyDriver,
    pub(crate) multicasts: &'a Multicasts,
    pub(crate) cache: &'a UpdateCache,
    pub(crate) limits: &'a Limits,
    pub(crate) tick: u64,
    /// The game's time, which a gateway takes from its authority, and this machine's, which links go by.
    pub(crate) now: Time,
    pub(crate) link_time: Time,
    pub(crate) tick_length: Duration,
    /// The client has not yet answered a reset, so it gets no state.
    pub(crate) paused: bool,
}

impl<'a> Frame<'a> {
    /// The one that the client has.
    #[inline]
    pub(crate) fn schema(&self) -> &'a Schema {
        self.view.edition.map_or(self.world.schema(), Edition::schema)
    }
}
