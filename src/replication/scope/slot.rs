//! How one actor stands to one connection, in eight bytes.

use crate::graph::interest::Hold;
use crate::ids::ChannelIndex;

const NO_CHANNEL: ChannelIndex = ChannelIndex::new(u32::MAX);

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq)]
    struct State: u8 {
        /// The client should hold the actor, and gets its changes.
        const WANTED = 1;
        /// Out of range, and still wanted for a moment.
        const LINGERING = 1 << 1;
        /// Out of range, and the client keeps it asleep.
        const KEPT = 1 << 2;
        /// Wanted, and waits for a free channel.
        const STARVED = 1 << 3;
        /// In this tick, an offer by distance ended.
        const LEFT_RANGE = 1 << 4;
        /// In this tick, some other offer ended.
        const LEFT_OTHERWISE = 1 << 5;
        /// In this tick, it was taken from the line for a channel.
        const CALLED_UP = 1 << 6;
    }
}

/// The default one is that of an actor which the connection knows nothing of.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Slot {
    channel: ChannelIndex,
    offers: u16,
    /// If this wraps, the actor merely goes unpaced.
    paced_offers: u8,
    state: State,
}

impl Default for Slot {
    fn default() -> Self {
        Self { channel: NO_CHANNEL, offers: 0, paced_offers: 0, state: State::empty() }
    }
}

impl Slot {
    #[inline]
    pub(crate) fn channel(self) -> Option<ChannelIndex> {
        (self.channel != NO_CHANNEL).then_some(self.channel)
    }

    #[inline]
    pub(crate) fn set_channel(&mut self, channel: Option<ChannelIndex>) {
        self.channel = channel.unwrap_or(NO_CHANNEL);
    }

    #[inline]
    pub(super) fn is_unused(self) -> bool {
        self.channel == NO_CHANNEL && self.offers == 0 && self.state.is_empty()
    }

    #[inline]
    pub(super) fn is_offered(self) -> bool {
        self.offers > 0
    }

    /// Whether only nodes that pace the actor offer it.
    pub(crate) fn is_paced(self) -> bool {
        self.offers > 0 && self.offers == u16::from(self.paced_offers)
    }

    #[inline]
    pub(crate) fn is_wanted(self) -> bool {
        self.state.contains(State::WANTED)
    }

    pub(crate) fn is_lingering(self) -> bool {
        self.state.contains(State::LINGERING)
    }

    pub(crate) fn is_kept(self) -> bool {
        self.state.contains(State::KEPT)
    }

    pub(crate) fn is_starved(self) -> bool {
        self.state.contains(State::STARVED)
    }

    /// Whether the client holds the actor as a relevant one, or is being sent it.
    pub(crate) fn is_served(self) -> bool {
        self.is_wanted() && !self.is_starved()
    }

    pub(crate) fn is_in_line(self) -> bool {
        self.is_starved() && !self.state.contains(State::CALLED_UP)
    }

    #[inline]
    pub(super) fn add_offer(&mut self, hold: Hold) {
        self.offers = self.offers.wrapping_add(1);
        self.paced_offers = self.paced_offers.wrapping_add(hold.is_paced().into());
    }

    #[inline]
    pub(super) fn end_offer(&mut self, hold: Hold) {
        self.offers = self.offers.wrapping_sub(1);
        self.paced_offers = self.paced_offers.wrapping_sub(hold.is_paced().into());
        self.state |= if hold.is_by_range() { State::LEFT_RANGE } else { State::LEFT_OTHERWISE };
    }

    /// Whether any offer ended in this tick, and whether all that did were by distance.
    pub(super) fn take_ended_offers(&mut self) -> (bool, bool) {
        let ended = self.state & (State::LEFT_RANGE | State::LEFT_OTHERWISE);
        self.state -= ended;
        (!ended.is_empty(), ended == State::LEFT_RANGE)
    }

    pub(super) fn set_lingering(&mut self, lingers: bool) {
        self.state.set(State::LINGERING, lingers);
    }

    pub(super) fn set_kept(&mut self, is_kept: bool) {
        self.state.set(State::KEPT, is_kept);
    }

    pub(crate) fn set_starved(&mut self, is_starved: bool) {
        self.state.set(State::STARVED, is_starved);
    }

    pub(super) fn call_up(&mut self) {
        self.state |= State::CALLED_UP;
    }

    /// Either way the actor no longer waits for a channel.
    pub(crate) fn set_wanted(&mut self, is_wanted: bool) {
        self.state -= State::STARVED | State::CALLED_UP;
        self.state.set(State::WANTED, is_wanted);
    }
}
