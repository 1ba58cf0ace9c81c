//! A player's input for one tick, as both sides see it.

use serde::{Deserialize, Serialize};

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
    pub(crate) view_gap: Option<ViewGap>,
}

impl<I> Input<I> {
    /// An input that no client made, for a bot or a test of the step function. Its view is the tick before.
    ///
    /// ```
    /// # use repgraph::{Input, Tick};
    /// let input = Input::new("jump", Tick(7));
    /// assert!(!input.is_stand_in() && input.view_tick == 6.0);
    /// ```
    pub fn new(value: I, tick: Tick) -> Self {
        Self { value, tick, view_tick: tick.0.saturating_sub(1) as f64, age: 0, view_gap: None }
    }

    /// Whether it repeats an earlier input, in place of one that is late or lost.
    pub fn is_stand_in(&self) -> bool {
        self.age > 0
    }

    /// The two ticks whose states the client drew the view tick from, on a straight line.
    ///
    /// They are the ticks on either side of it, unless a datagram was missing. Then they are further apart, or both
    /// before it, or the same. The first is at most three whole ticks before the view tick.
    #[doc(hidden)]
    pub fn view_states(&self) -> [Tick; 2] {
        let ViewGap { behind, length } = self.view_gap.unwrap_or(ViewGap::NONE);
        let from = (self.view_tick as u64).saturating_sub(behind.into());
        [from, from.saturating_add(length.into())].map(Tick)
    }
}

/// The states that a view was drawn from, when they were not the two around it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ViewGap {
    /// The ticks from the first state to the view's whole tick, and to the second state.
    pub(crate) behind: u8,
    pub(crate) length: u8,
}

impl ViewGap {
    const NONE: Self = Self { behind: 0, length: 1 };
    /// These are few, since a client that lies can move its targets along their paths by so much.
    pub(crate) const BEHIND_BITS: u32 = 2;
    pub(crate) const LENGTH_BITS: u32 = 3;

    /// `None` for the usual states, and for a gap that is too long to tell.
    pub(crate) fn new(view: u64, [from, to]: [u64; 2]) -> Option<Self> {
        let fit = |ticks: u64, bits: u32| (ticks >> bits == 0).then_some(ticks as u8);
        let behind = fit(view.checked_sub(from)?, Self::BEHIND_BITS)?;
        Some(Self { behind, length: fit(to - from, Self::LENGTH_BITS)? }).filter(|gap| *gap != Self::NONE)
    }
}
