//! The events that wait until their tick is drawn.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::events::ClientEvent;
use super::queue::Queued;
use super::store::Places;
use crate::ids::ActorId;

/// Times here are the clock's render tick, in these steps.
const STEPS_IN_A_TICK: f64 = 256.0;
/// About what one event takes here, with its share of the maps.
const EVENT_BYTES: usize = 2 * size_of::<(Queued, [u64; 3])>();

#[derive(Default)]
pub(super) struct Undrawn {
    /// By when they are due and then by arrival, each with what it holds on the heap.
    events: BTreeMap<(u64, u64), (Queued, usize)>,
    arrivals: u64,
    /// Nothing more about an actor may come out before this.
    not_before: FxHashMap<ActorId, u64>,
    /// The places of the actors whose removal waits here, oldest first.
    departed: FxHashMap<ActorId, VecDeque<u32>>,
    bytes: usize,
}

impl Undrawn {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The oldest actor with this id that has been removed, and is still drawn.
    pub(super) fn departed(&self, id: ActorId) -> Option<u32> {
        self.departed.get(&id)?.front().copied()
    }

    pub(super) fn note_departure(&mut self, id: ActorId, place: u32) {
        self.departed.entry(id).or_default().push_back(place);
    }

    pub(super) fn push(&mut self, event: Queued, extra: usize, places: &Places, clock: &Clock) {
        self.arrivals += 1;
        let due = match &event {
            Queued::About(place, event) => {
                self.due_for(*place, event.notice().map_or(0, |notice| notice.tick.0), false, places, clock)
            }
            &Queued::Removal(place, _, tick) => self.due_for(place, tick, true, places, clock),
            Queued::Plain(ClientEvent::Message { tick, .. }) => steps(tick.0 as f64 + 1.0),
            Queued::Plain(ClientEvent::Disconnected { .. } | ClientEvent::WorldReset { .. }) => {
                self.flush();
                0
            }
            Queued::Plain(_) => 0,
        };
        self.bytes += EVENT_BYTES + extra;
        self.events.insert((due, self.arrivals), (event, extra));
    }

    /// An actor's events keep their order. It comes after its parent, and goes before it.
    fn due_for(&mut self, place: u32, tick: u64, is_removal: bool, places: &Places, clock: &Clock) -> u64 {
        let held = places.at(place);
        let parent = Some(ActorId(held.header.parent)).filter(|parent| parent.0 != 0);
        // A player's own pawn is drawn ahead of the others, and not behind.
        let drawn = if held.header.possessed { 0 } else { steps(tick as f64 + held.pace.delay(clock)) };
        let awaited = parent.filter(|_| tick == held.spawned_at).into_iter().chain([held.id]);
        let due = awaited.filter_map(|id| self.not_before.get(&id).copied()).fold(drawn, u64::max);
        for id in parent.filter(|_| is_removal).into_iter().chain([held.id]) {
            let not_before = self.not_before.entry(id).or_default();
            *not_before = due.max(*not_before);
        }
        due
    }

    /// The world or the connection has ended, so nothing more will be drawn.
    fn flush(&mut self) {
        let events = std::mem::take(&mut self.events).into_iter();
        self.events = events.map(|((_, arrival), event)| ((0, arrival), event)).collect();
        self.not_before.clear();
    }

    pub(super) fn pop_due(&mut self, places: &Places, clock: &Clock) -> Option<Queued> {
        let now = steps(clock.render_tick);
        let Some(first) = self.events.first_entry().filter(|first| first.key().0 <= now) else {
            self.not_before.retain(|_, &mut due| due > now);
            return None;
        };
        let (event, extra) = first.remove();
        self.bytes -= EVENT_BYTES + extra;
        if let Queued::Removal(place, ..) = event
            && let Entry::Occupied(mut departed) = self.departed.entry(places.at(place).id)
        {
            departed.get_mut().pop_front();
            if departed.get().is_empty() {
                departed.remove();
            }
        }
        Some(event)
    }
}

fn steps(tick: f64) -> u64 {
    (tick * STEPS_IN_A_TICK) as u64
}
