//! What a connection reads during a tick. Nothing in it changes while connections are served.

use std::time::Duration;

use super::Turns;
use super::ordering::mailbox::Multicasts;
use super::scheduler::weights::PriorityWeights;
use crate::codec::cache::UpdateCache;
use crate::graph::View;
use crate::graph::node::AnyDriver;
use crate::ids::Time;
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
}

pub(crate) struct Frame<'a> {
    pub(crate) world: &'a World,
    pub(crate) view: View<'a>,
    pub(crate) driver: &'a dyn AnyDriver,
    pub(crate) multicasts: &'a Multicasts,
    pub(crate) cache: &'a UpdateCache,
    pub(crate) limits: &'a Limits,
    pub(crate) tick: u64,
    pub(crate) now: Time,
    pub(crate) tick_length: Duration,
    /// The client has not yet answered a reset, so it gets no state.
    pub(crate) paused: bool,
}
