//! One actor on the client, with its recent states.

use std::collections::VecDeque;
use std::sync::Arc;

use super::clock::Clock;
use super::events::Notice;
use super::pace::Pace;
use super::view::Replica;
use crate::codec::age::MAX_AGE;
use crate::codec::bind::ActorHeader;
use crate::ids::{ActorId, ChannelIndex, Tick};
use crate::schema::class::Class;
use crate::schema::state::{State, StateView, Words};
use crate::wire::bunch::RemoveReason;

#[derive(Clone)]
pub(super) struct Held {
    pub(super) id: ActorId,
    /// Tells it from other actors that had its id.
    pub(super) incarnation: u64,
    pub(super) class: Arc<Class>,
    pub(super) state: State,
    pub(super) header: ActorHeader,
    /// The tick of its state. Zero for a map actor as it was loaded.
    pub(super) tick: u64,
    /// `None` while it sleeps.
    pub(super) channel: Option<ChannelIndex>,
    pub(super) user_data: u64,
    /// Its earlier states, oldest first. Baselines come from here. A state is repeated at the tick where a rest or a
    /// teleport ends it, which is never a baseline.
    pub(super) history: VecDeque<(u64, Words)>,
    /// The fields whose values before the tick `continuous_since` mean nothing now: they were hidden, or were
    /// relative to another parent.
    pub(super) restarted: u64,
    pub(super) continuous_since: u64,
    pub(super) pace: Pace,
    /// How many held actors have it as their parent.
    pub(super) children: u32,
    /// Its removal came, and waits for its children to go or to be given another parent.
    pub(super) leaving: Option<(RemoveReason, u64)>,
    /// The server has said so, and its close is to follow.
    pub(super) is_torn_off: bool,
    pub(super) is_from_map: bool,
    /// The actors that it refers to, sorted.
    pub(super) references: Vec<ActorId>,
}

impl Held {
    pub(super) fn new(id: ActorId, class: Arc<Class>, state: StateView) -> Self {
        let mut header = ActorHeader::plain(&class);
        header.audience.visible &= !state.absent;
        let mut state = state.to_state();
        state.reset(&class, class.all & !header.audience.visible);
        Self {
            id,
            incarnation: 0,
            class,
            state,
            header,
            tick: 0,
            channel: None,
            user_data: 0,
            history: VecDeque::new(),
            restarted: 0,
            continuous_since: 0,
            pace: Pace::default(),
            children: 0,
            leaving: None,
            is_torn_off: false,
            is_from_map: false,
            references: Vec::new(),
        }
    }

    /// Whether the server has ended it, and may since have forgotten that its id was used.
    pub(super) fn is_dead(&self) -> bool {
        matches!(self.leaving, Some((RemoveReason::Destroyed | RemoveReason::TornOff, _)))
    }

    /// The reason for its removal, when all that the client hears is that a later actor has its id.
    pub(super) fn cause_of_death(&self) -> RemoveReason {
        if self.is_torn_off { RemoveReason::TornOff } else { RemoveReason::Destroyed }
    }

    #[inline]
    pub(super) fn hidden(&self) -> u64 {
        self.class.all & !self.header.audience.visible
    }

    /// About how much memory it takes.
    pub(super) fn bytes(&self) -> usize {
        let history =
            self.history.capacity() * size_of::<(u64, Words)>() + self.history.len() * self.state.spilled_bytes();
        size_of::<Self>() + history + self.state.own_bytes() + self.state.bytes_not_in(&self.class.defaults)
    }

    /// Every change up to the tick `horizon` has reached the client.
    #[inline]
    pub(super) fn view(&self, horizon: u64) -> Replica<'_> {
        Replica { id: self.id, state: self.state.view(&self.class, self.hidden()), held: Some(self), horizon }
    }

    /// The tick up to which its state is known to be the server's. One that may be out of range hears of no changes.
    pub(super) fn confirmed(&self, horizon: u64) -> u64 {
        let may_be_far = self.channel.is_none() && (self.is_from_map || self.class.settings.keep);
        if may_be_far || self.leaving.is_some() { self.tick } else { self.tick.max(horizon) }
    }

    #[inline]
    pub(super) fn notice(&self, tick: u64) -> Notice {
        Notice {
            id: self.id,
            class: self.class.id(),
            tick: Tick(tick),
            user_data: self.user_data,
            class_type: self.class.rust_type(),
            class_name: self.class.name(),
        }
    }

    #[inline]
    pub(super) fn words_at(&self, tick: u64) -> Option<&[u32]> {
        if tick == self.tick {
            return Some(&self.state.words);
        }
        self.history.iter().rev().find(|(at, _)| *at == tick).map(|(_, words)| words.as_slice())
    }

    /// Takes a newer state, and returns the one before. States from the tick `keep_from` on stay in the history, with
    /// the last one before it.
    #[inline]
    pub(super) fn advance(&mut self, state: State, tick: u64, horizon: u64, keep_from: u64, clock: &Clock) -> State {
        let keep_from = keep_from.max(tick.saturating_sub(MAX_AGE));
        if self.tick != 0 {
            self.history.push_back((self.tick, self.state.words.clone()));
            // The actor stood still until then, so it does not glide from long ago.
            if let Some(rested_until) = self.pace.note_update(self.tick, self.confirmed(horizon), tick, clock) {
                self.history.push_back((rested_until, self.state.words.clone()));
            }
        }
        // An actor that is seldom updated is still drawn from the last two.
        while self.history.len() > 2 && self.history.get(1).is_some_and(|(at, _)| *at <= keep_from) {
            self.history.pop_front();
        }
        self.tick = tick;
        std::mem::replace(&mut self.state, state)
    }

    /// Its newest state is a jump, so the one before lasts right up to it.
    pub(super) fn note_teleport(&mut self) {
        self.history.extend(self.history.back().map(|(_, words)| (self.tick, words.clone())));
        self.pace.is_under_way = false;
    }

    /// Keeps sampling from using what these fields held before the newest state.
    pub(super) fn restart(&mut self, fields: u64) {
        if fields != 0 {
            let is_recent = self.history.front().is_some_and(|(at, _)| *at < self.continuous_since);
            (self.restarted, self.continuous_since) =
                (if is_recent { self.restarted | fields } else { fields }, self.tick);
        }
    }
}
