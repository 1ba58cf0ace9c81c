//! A player's input for one tick, as both sides see it.

use crate::ids::Tick;

/// What a player does in one tick. [`Client::send_input`](crate::Client::send_input) returns it, and
/// [`Server::poll_input`](crate::Server::poll_input) gives the same, so one step function can take it on both sides.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Input<I> {
    /// Quantized, as it travels.
    pub value: I,
    /// The first server tick whose state shows its effect.
    pub tick: Tick,
    /// The client's [`view_tick`](crate::Client::view_tick) when it was made, to a 32nd of a tick. On the server it is
    /// a claim, which can be anything up to `tick`.
    pub view_tick: f64,
    /// Zero for the player's own input for this tick. Otherwise that did not come in time, and this repeats the one
    /// from so many ticks before.
    pub age: u64,
}

impl<I> Input<I> {
    /// Whether it repeats an earlier input, in place of one that is late or lost.
    pub fn is_stand_in(&self) -> bool {
        self.age > 0
    }
}
