//! One actor on the client, with its recent states.

use std::sync::Arc;

use super::clock::Clock;
use super::events::Notice;
use super::history::History;
use super::pace::{Arrival, Pace};
use super::view::Replica;
use super::world_frame::Transfer;
use crate::codec::age::MAX_AGE;
use crate::codec::bind::ActorHeader;
use crate::ids::{ActorId, ChannelIndex, Tick};
use crate::schema::class::{Class, Storage};
use crate::schema::state::{State, StateView};
use crate::wire::bunch::RemoveReason;

/// In metres. A coarser step, as from tile to tile, is worth gliding over.
const LONGEST_CREEP: f64 = 0.06;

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
    /// The tick of its first state.
    pub(super) spawned_at: u64,
    /// `None` while it sleeps.
    pub(super) channel: Option<ChannelIndex>,
    pub(super) user_data: u64,
    pub(super) history: History,
    /// The fields whose values before the tick `continuous_since` mean nothing now: they were hidden, or were
    /// relative to another parent.
    pub(super) restarted: u64,
    pub(super) continuous_since: u64,
    pub(super) pace: Pace,
    /// The last time that it was attached or detached.
    pub(super) transfer: Option<Box<Transfer>>,
    /// How many held actors have it as their parent.
    pub(super) children: u32,
    /// Its removal came, and waits for its children to go or to be given another parent.
    pub(super) leaving: Option<(RemoveReason, u64)>,
    /// The server has said so, and its close is to follow.
    pub(super) is_torn_off: bool,
    pub(super) is_from_map: bool,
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
            spawned_at: 0,
            channel: None,
            user_data: 0,
            history: History::default(),
            restarted: 0,
            continuous_since: 0,
            pace: Pace::default(),
            transfer: None,
            children: 0,
            leaving: None,
            is_torn_off: false,
            is_from_map: false,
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
        size_of::<Self>() + self.history.heap_bytes() + self.state.bytes_not_in(&self.class.defaults)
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

    /// Its words at a tick, if it still has them. Those of an earlier state are put together in `scratch`.
    #[inline]
    pub(super) fn words_at<'a>(&'a self, tick: u64, scratch: &'a mut Vec<u32>) -> Option<&'a [u32]> {
        if tick == self.tick {
            return Some(&self.state.words);
        }
        self.state.words.as_slice().clone_into(scratch);
        self.history.rewind(scratch, tick).then_some(scratch)
    }

    /// The tick of its newest state that is not after `tick`, or `tick` if it has none.
    #[cold]
    pub(super) fn newest_tick_until(&self, tick: u64) -> u64 {
        let earlier = (0..self.history.len()).rev().map(|row| self.history.tick(row));
        std::iter::once(self.tick).chain(earlier).find(|&held| held <= tick).unwrap_or(tick)
    }

    /// Notes that its state is now that of `tick`. `before` is the words of the last one, which differ in the fields of
    /// `changed`. States from the tick `keep_from` on stay in the history, with the last one before it.
    #[inline]
    pub(super) fn advance(
        &mut self,
        tick: u64,
        (before, changed): (&[u32], u64),
        horizon: u64,
        keep_from: u64,
        clock: &Clock,
    ) {
        if self.tick != 0 {
            self.history.note_changes(&self.class, changed, before);
            self.history.push(self.tick, before);
            let has_moved = self.class.position.is_none_or(|field| changed >> field & 1 != 0);
            let is_late = tick - self.tick > self.pace.period();
            let shows_rate =
                has_moved && !(is_late && self.has_crept(before)) || self.class.settings.frequency.is_some();
            let arrival = Arrival { last: self.tick, confirmed: self.confirmed(horizon), tick, shows_rate };
            // The actor stood still until then, so it does not glide from long ago.
            if let Some(rested_until) = self.pace.note_update(arrival, clock) {
                self.history.repeat(rested_until);
            }
        }
        self.history.forget_before(keep_from.max(tick.saturating_sub(MAX_AGE)));
        self.tick = tick;
    }

    /// Whether its last move was the least that its precision can show. The time that this took is a speed, not a rate.
    #[cold]
    fn has_crept(&self, before: &[u32]) -> bool {
        let now = self.state.view(&self.class, 0);
        let way = now.position().zip(StateView { words: before, ..now }.position()).map(|(to, from)| to - from);
        let Some((way, Storage::Inline(words))) = way.zip(self.class.position.map(|at| &self.class.fields[at].storage))
        else {
            return false;
        };
        let is_least = |word: usize| (now.words[word].wrapping_sub(before[word]) as i32).unsigned_abs() <= 1;
        way.abs().max_element() < LONGEST_CREEP && words.clone().all(is_least)
    }

    /// Its newest state is a jump, so the one before lasts right up to it.
    pub(super) fn note_teleport(&mut self) {
        self.history.repeat(self.tick);
        self.pace.is_under_way = false;
    }

    /// The tick before which a field's values mean nothing now.
    pub(super) fn known_since(&self, field: usize) -> u64 {
        if self.restarted >> field & 1 != 0 { self.continuous_since } else { 0 }
    }

    /// Keeps sampling from using what these fields held before the newest state.
    pub(super) fn restart(&mut self, fields: u64) {
        if fields != 0 {
            let is_recent = self.history.len() > 0 && self.history.tick(0) < self.continuous_since;
            (self.restarted, self.continuous_since) =
                (if is_recent { self.restarted | fields } else { fields }, self.tick);
        }
    }
}
