//! The actors that the client holds: its map, with what the server sent laid over it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clock::Clock;
use super::config::ClientConfig;
use super::events::{ClientEvent, Remains};
use super::held::Held;
use super::queue::{Events, Queued};
use super::references::References;
use super::unbound::Unbound;
use super::undrawn::Undrawn;
use super::view::Replica;
use crate::codec::new_values::NewValues;
use crate::ids::ActorId;
use crate::map::{Map, MapEntry};
use crate::schema::Schema;
use crate::wire::bunch::RemoveReason;

pub(super) struct Store {
    pub(super) schema: Schema,
    pub(super) map: Option<Map>,
    /// A removed actor keeps its place until its removal is polled, so that earlier events can still read it.
    pub(super) places: Places,
    pub(super) by_id: FxHashMap<ActorId, u32>,
    /// The place that each channel is bound to.
    pub(super) channels: Vec<Option<u32>>,
    pub(super) unbound: Unbound,
    removed_from_map: FxHashSet<ActorId>,
    pub(super) references: References,
    /// The actors whose link to a parent is put off, each with that parent and whether it is attached.
    pub(super) deferred_links: BTreeMap<ActorId, (ActorId, bool)>,
    pub(super) events: Events,
    /// Events pass through `undrawn` only if this is set.
    holds_events: bool,
    pub(super) undrawn: Undrawn,
    /// The place of the actor of the event that was last polled.
    in_focus: Option<u32>,
    /// Every change up to this tick has arrived.
    pub(super) horizon: u64,
    pub(super) clock: Clock,
    pub(super) is_playing: bool,
    pub(super) history_ticks: u64,
    /// The values being applied, and room for an earlier state's words.
    pub(super) new_values: NewValues,
    pub(super) words: Vec<u32>,
}

/// The held actors, each at a number that stays its own.
#[derive(Default)]
pub(super) struct Places {
    held: Vec<Option<Held>>,
    free: Vec<u32>,
}

impl Places {
    #[inline]
    pub(super) fn at(&self, place: u32) -> &Held {
        self.held[place as usize].as_ref().expect("a place is freed only after every use of it")
    }

    #[inline]
    pub(super) fn at_mut(&mut self, place: u32) -> &mut Held {
        self.held[place as usize].as_mut().expect("a place is freed only after every use of it")
    }

    /// At least as many as are taken.
    pub(super) fn count(&self) -> usize {
        self.held.len()
    }

    fn insert(&mut self, held: Held) -> u32 {
        let place = self.free.pop().unwrap_or_else(|| {
            self.held.push(None);
            self.held.len() as u32 - 1
        });
        self.held[place as usize] = Some(held);
        place
    }

    fn take(&mut self, place: u32) -> Option<Held> {
        let held = self.held[place as usize].take()?;
        self.free.push(place);
        Some(held)
    }
}

impl Store {
    pub(super) fn new(schema: Schema, config: &ClientConfig) -> Self {
        Self {
            schema,
            map: config.map.clone(),
            holds_events: config.hold_events,
            undrawn: Undrawn::default(),
            places: Places::default(),
            by_id: FxHashMap::default(),
            channels: Vec::new(),
            unbound: Unbound::default(),
            removed_from_map: FxHashSet::default(),
            references: References::default(),
            deferred_links: BTreeMap::new(),
            events: Events::default(),
            in_focus: None,
            horizon: 0,
            clock: Clock::default(),
            is_playing: false,
            history_ticks: config.history_ticks.into(),
            new_values: NewValues::default(),
            words: Vec::new(),
        }
    }

    #[inline]
    pub(super) fn at(&self, place: u32) -> &Held {
        self.places.at(place)
    }

    #[inline]
    pub(super) fn at_mut(&mut self, place: u32) -> &mut Held {
        self.places.at_mut(place)
    }

    fn map_entry(&self, id: ActorId) -> Option<(&Map, &MapEntry)> {
        let map = self.map.as_ref().filter(|_| !self.removed_from_map.contains(&id))?;
        Some((map, &map.entries()[map.find(id)?]))
    }

    pub(super) fn contains(&self, id: ActorId) -> bool {
        self.by_id.contains_key(&id) || self.map_entry(id).is_some()
    }

    /// The actor that the game means by an id. While it handles an event, that is the event's, even if it has left.
    pub(super) fn meant_by(&self, id: ActorId) -> Option<u32> {
        self.in_focus.filter(|&place| self.at(place).id == id).or_else(|| self.by_id.get(&id).copied())
    }

    /// What keeps a call from a later actor with this id: the incarnation, and the tick at which it left, if it has.
    /// One that was spawned after that removal was acked has no incarnation, but was not yet owned at that tick.
    pub(super) fn identify(&self, id: ActorId) -> (u64, Option<u64>) {
        let Some(place) = self.meant_by(id) else { return (0, None) };
        let (held, is_removed) = (self.at(place), self.by_id.get(&id) != Some(&place));
        let has_ended = |reason| matches!(reason, RemoveReason::Destroyed | RemoveReason::TornOff);
        (held.incarnation, held.leaving.filter(|&(reason, _)| is_removed || has_ended(reason)).map(|(_, tick)| tick))
    }

    pub(super) fn view(&self, id: ActorId) -> Option<Replica<'_>> {
        match self.meant_by(id) {
            Some(place) if self.by_id.get(&id) == Some(&place) => Some(self.at(place).view(self.horizon)),
            Some(place) => Some(self.at(place).view(0)),
            None => self.map_entry(id).map(|(map, entry)| map_view(map, entry)),
        }
    }

    pub(super) fn len(&self) -> usize {
        let overlaid = self.by_id.values().filter(|&&place| self.at(place).is_from_map).count();
        self.by_id.len() - overlaid + self.map.as_ref().map_or(0, Map::len) - self.removed_from_map.len()
    }

    /// Those that the server sent, or that the game gave a number.
    pub(super) fn held(&self) -> impl Iterator<Item = Replica<'_>> {
        self.by_id.values().map(|&place| self.at(place).view(self.horizon))
    }

    /// The map's actors that are as they were loaded.
    pub(super) fn untouched(&self) -> impl Iterator<Item = Replica<'_>> {
        let entries = self.map.iter().flat_map(|map| map.entries().iter().map(move |entry| (map, entry)));
        let untouched = entries
            .filter(|(_, entry)| !self.by_id.contains_key(&entry.id) && !self.removed_from_map.contains(&entry.id));
        untouched.map(|(map, entry)| map_view(map, entry))
    }

    /// The place of a held actor. One of the map's is given a place now.
    pub(super) fn find(&mut self, id: ActorId) -> Option<u32> {
        if let Some(&place) = self.by_id.get(&id) {
            return Some(place);
        }
        let (map, entry) = self.map_entry(id)?;
        let class = Arc::clone(&self.schema.class_table()[entry.class.index()]);
        Some(self.insert(Held { is_from_map: true, ..Held::new(id, class, map.state(entry)) }))
    }

    pub(super) fn insert(&mut self, mut held: Held) -> u32 {
        held.is_from_map |= self.removed_from_map.remove(&held.id);
        let place = self.places.insert(held);
        let held = self.places.at(place);
        self.by_id.insert(held.id, place);
        self.references.add_actor(place, held.state.view(&held.class, 0));
        place
    }

    /// Some of its actors may have come ahead of it, with calls.
    pub(super) fn load_map(&mut self, map: Map) {
        for place in self.places_in_order() {
            self.at_mut(place).is_from_map = map.find(self.at(place).id).is_some();
        }
        self.map = Some(map);
        self.index_map();
    }

    /// Gives a place to each map actor that refers to another, so that it gets its notices.
    pub(super) fn index_map(&mut self) {
        let Some(map) = self.map.clone().filter(|_| self.schema.classes().any(|class| class.references != 0)) else {
            return;
        };
        for entry in map.entries().iter().filter(|entry| map.state(entry).class.references != 0) {
            self.find(entry.id);
        }
    }

    pub(super) fn announce(&mut self, place: u32, tick: u64, event: impl FnOnce(super::events::Notice) -> ClientEvent) {
        self.events.push(Queued::About(place, event(self.at(place).notice(tick))), 0);
    }

    /// Tells each actor that refers to `target` that it came or went.
    pub(super) fn tell_referrers(
        &mut self,
        target: ActorId,
        tick: u64,
        event: fn(super::events::Notice, ActorId) -> ClientEvent,
    ) {
        for place in self.references.holders(target) {
            let holder = self.places.at(place);
            if holder.id != target {
                self.events.push(Queued::About(place, event(holder.notice(tick), target)), 0);
            }
        }
    }

    pub(super) fn unbind(&mut self, place: u32) {
        if let Some(channel) = self.at_mut(place).channel.take() {
            self.channels[channel.index()] = None;
            self.unbound.note(channel, self.places.at(place).class.id());
        }
    }

    /// Removes an actor now, and then each parent whose removal was waiting for it.
    pub(super) fn remove(&mut self, place: u32, reason: RemoveReason, tick: u64) {
        let mut next = Some((place, reason, tick));
        while let Some((place, reason, tick)) = next {
            self.unbind(place);
            let held = self.places.at(place);
            self.references.remove_actor(place, held.state.view(&held.class, 0));
            let Held { id, is_from_map, header, .. } = *held;
            self.by_id.remove(&id);
            self.deferred_links.remove(&id);
            if is_from_map {
                self.removed_from_map.insert(id);
            }
            let held = self.at_mut(place);
            held.leaving = Some((reason, tick));
            let bytes = held.bytes();
            self.events.push(Queued::Removal(place, reason, tick), bytes);
            if self.holds_events {
                self.undrawn.note_departure(id, place);
            }
            self.tell_referrers(id, tick, ClientEvent::Unresolved);
            next = self.leave_parent(header.parent);
        }
    }

    /// Returns the parent's removal, if that was only waiting for this child.
    pub(super) fn leave_parent(&mut self, parent: u64) -> Option<(u32, RemoveReason, u64)> {
        let place = *self.by_id.get(&ActorId(parent))?;
        let parent = self.at_mut(place);
        parent.children = parent.children.saturating_sub(1);
        parent.leaving.filter(|_| parent.children == 0).map(|(reason, tick)| (place, reason, tick))
    }

    pub(super) fn places_in_order(&self) -> Vec<u32> {
        let mut places: Vec<u32> = self.by_id.values().copied().collect();
        places.sort_unstable_by_key(|&place| self.at(place).id);
        places
    }

    /// Removes every actor that has a place, children first. The map's are then as they were loaded.
    pub(super) fn clear(&mut self, tick: u64, keeps_map: bool) {
        self.references = References::default();
        for place in self.places_in_order() {
            self.at_mut(place).leaving = Some((RemoveReason::Destroyed, tick));
        }
        for only_leaves in [true, false] {
            for place in self.places_in_order() {
                if self.by_id.get(&self.at(place).id) == Some(&place) && (self.at(place).children == 0 || !only_leaves)
                {
                    self.remove(place, RemoveReason::Destroyed, tick);
                }
            }
        }
        self.removed_from_map.clear();
        self.channels = Vec::new();
        self.map = self.map.take().filter(|_| keeps_map);
        (self.horizon, self.is_playing) = (0, false);
        self.index_map();
    }

    #[inline]
    pub(super) fn poll_event(&mut self) -> Option<ClientEvent> {
        self.in_focus = None;
        let next = if self.holds_events { self.next_drawn() } else { self.events.pop().map(|(event, _)| event) };
        Some(match next? {
            Queued::Plain(event) => event,
            Queued::About(place, mut event) => {
                event.set_user_data(self.at(place).user_data);
                self.in_focus = Some(place);
                event
            }
            Queued::Removal(place, reason, tick) => {
                let held = self.places.take(place)?;
                ClientEvent::Removed(held.notice(tick), reason, Remains(Box::new(held)))
            }
        })
    }

    fn next_drawn(&mut self) -> Option<Queued> {
        while let Some((event, extra)) = self.events.pop() {
            self.undrawn.push(event, extra, &self.places, &self.clock);
        }
        self.undrawn.pop_due(&self.places, &self.clock)
    }

    /// As [`view`](Self::view), but an actor whose removal is held is still there.
    pub(super) fn drawn(&self, id: ActorId) -> Option<Replica<'_>> {
        self.undrawn.departed(id).map(|place| self.at(place).view(0)).or_else(|| self.view(id))
    }
}

fn map_view<'a>(map: &'a Map, entry: &'a MapEntry) -> Replica<'a> {
    Replica { id: entry.id, state: map.public_state(entry), held: None, horizon: 0 }
}
