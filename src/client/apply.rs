//! Applies updates, binds and closes to the replica. Each is read whole before anything changes.

use std::sync::Arc;

use super::change::Change;
use super::events::ClientEvent;
use super::held::Held;
use super::queue::Queued;
use super::store::Store;
use super::world_frame::{Transfer, carrier};
use crate::bits::{BitReader, Decoded};
use crate::codec::age::Age;
use crate::codec::bind::{ActorHeader, Bind};
use crate::codec::update::read_mask;
use crate::error::DatagramError;
use crate::ids::{ActorId, ChannelIndex};
use crate::schema::class::Storage;
use crate::schema::state::State;
use crate::wire::bunch::Close;
use crate::wire::extension::SLOWEST_PACE;

impl Store {
    #[inline]
    pub(super) fn bound_to(&self, channel: ChannelIndex) -> Option<u32> {
        self.channels.get(channel.index()).copied().flatten()
    }

    #[inline]
    pub(super) fn apply_update(
        &mut self,
        channel: ChannelIndex,
        age: Age,
        tick: u64,
        input: &mut BitReader,
    ) -> Decoded<()> {
        let place =
            self.bound_to(channel).ok_or(DatagramError::Malformed("an update names a channel that is not bound"))?;
        let held = self.places.at(place);
        let baseline = age.baseline(tick).map(|at| if age == Age::OLDEST { held.newest_tick_until(at) } else { at });
        let missing = DatagramError::Malformed("an update's baseline was never acked");
        let base = baseline.map(|baseline| held.words_at(baseline, &mut self.words).ok_or(missing)).transpose()?;
        let fields = read_mask(held.class.fields.len(), input)?;
        self.new_values.read(&held.class, fields, base, &held.state.heap, input)?;
        if tick > held.tick {
            // Baselines only move forward, so older states are needed for interpolation alone.
            let needed_from = baseline.unwrap_or(0);
            self.advance(place, Update { fields, tick, needed_from, old_hidden: held.hidden() });
        }
        Ok(())
    }

    pub(super) fn apply_bind(
        &mut self,
        channel: ChannelIndex,
        tick: u64,
        is_streamed: bool,
        input: &mut BitReader,
    ) -> Decoded<()> {
        let schema = self.schema.clone();
        let (mut bind, class) = Bind::decode(&schema, input)?;
        let former = self.find(bind.id);
        let is_same = |held: &Held| {
            // Only a spawn names its incarnation, and only a spawn can bring back one that is leaving.
            let is_implied = bind.incarnation == 0 && held.leaving.is_none();
            Arc::ptr_eq(&held.class, class) && (is_implied || bind.incarnation == held.incarnation) && !held.is_dead()
        };
        let same = former.filter(|&place| is_same(self.at(place)));
        // One that came in a stream may be older than what is held. Its edits would then not apply.
        // An actor may replace a predecessor that came in the same tick.
        let is_stale =
            former.is_some_and(|place| (self.at(place).tick, self.at(place).incarnation) >= (tick, bind.incarnation));
        let mut state = same.filter(|_| !is_stale).map_or(&class.defaults, |place| &self.at(place).state).clone();
        state.reset(class, class.all & !bind.header.audience.visible);
        self.new_values.read(class, bind.fields, None, &state.heap, input)?;
        self.new_values.swap(class, &mut state);
        self.new_values.clear();
        if is_stale {
            return Ok(());
        }
        // A spawn is repeated until it is acked, each time with the newest values. The initial ones are the first's.
        let mut kept = 0;
        if let Some(held) = same.map(|place| self.at(place)).filter(|held| held.channel == Some(channel)) {
            kept = bind.fields & class.given_once(held.header.owned || bind.header.owned);
            state.copy_fields(&held.state, class, kept);
        }
        let parent = ActorId(bind.header.parent);
        // In a stream, the parent's id may be next taken by an actor that died as this one's child.
        let lacks_parent = parent.0 != 0 && !self.contains(parent);
        if parent == bind.id || lacks_parent && !is_streamed {
            return Err(DatagramError::Malformed("an actor came without its parent"));
        }
        // A link that the server has undone may still stand here, if that news was lost. The new one waits for it.
        let is_relinked = former.is_some_and(|place| self.at(place).header.parent != parent.0);
        let deferred = (lacks_parent || is_relinked && self.descends_from(parent, bind.id)).then(|| {
            bind.header.parent = 0;
            (parent, std::mem::take(&mut bind.header.attached))
        });
        self.deferred_links.remove(&bind.id);

        let place = match same {
            Some(place) => {
                self.rebind(place, state, bind.header, bind.fields & !kept, tick);
                place
            }
            None => {
                let mut held = Held::new(bind.id, class.clone(), class.defaults.view(class, 0));
                // No pace follows a bind in a stream.
                if let Some(frequency) = class.settings.frequency.filter(|&hertz| is_streamed && hertz >= SLOWEST_PACE)
                {
                    let period = self.clock.ticks_in(f64::from(frequency).recip()).round() as u16;
                    held.pace.declare(period, true, &self.clock);
                }
                self.spawn(
                    Held { incarnation: bind.incarnation, state, header: bind.header, tick, spawned_at: tick, ..held },
                    former,
                )
            }
        };
        if let Some(other) = self.bound_to(channel) {
            self.unbind(other);
        }
        self.unbind(place);
        self.channels.resize(self.channels.len().max(channel.index() + 1), None);
        // Only a server that breaks the protocol can have had it removed by now.
        if self.by_id.get(&bind.id) == Some(&place) {
            (self.channels[channel.index()], self.at_mut(place).channel) = (Some(place), Some(channel));
            self.deferred_links.extend(deferred.map(|link| (bind.id, link)));
        }
        Ok(())
    }

    fn descends_from(&self, actor: ActorId, ancestor: ActorId) -> bool {
        let parent = |id: &ActorId| Some(ActorId(self.at(*self.by_id.get(id)?).header.parent));
        std::iter::successors(Some(actor), parent).any(|id| id == ancestor)
    }

    /// Makes each link that was put off, if it no longer closes a cycle.
    #[cold]
    pub(super) fn make_deferred_links(&mut self, tick: u64) {
        for (id, (parent, attached)) in self.deferred_links.clone() {
            if self.contains(parent) && !self.descends_from(parent, id) {
                self.deferred_links.remove(&id);
                let place = self.by_id[&id];
                let header = &mut self.at_mut(place).header;
                let old = std::mem::replace(header, ActorHeader { parent: parent.0, attached, ..*header });
                self.restate(place, &old, tick);
            }
        }
    }

    fn spawn(&mut self, mut held: Held, replaced: Option<u32>) -> u32 {
        let (id, tick) = (held.id, held.tick);
        self.join_parent(held.header.parent);
        if let Some(replaced) = replaced {
            let former = self.at(replaced);
            let (reason, left_at) = former.leaving.unwrap_or((former.cause_of_death(), tick));
            held.children = former.children;
            self.remove(replaced, reason, left_at);
        }
        for source in [held.header.parent, held.header.owner] {
            held.pace.set_out(self.delay_of(source), tick, &self.clock);
        }
        let place = self.insert(held);
        self.announce(place, tick, ClientEvent::Spawned);
        if self.is_playing {
            self.announce(place, tick, ClientEvent::BeginPlay);
        }
        self.tell_referrers(id, tick, ClientEvent::Resolved);
        place
    }

    fn delay_of(&self, id: u64) -> f64 {
        let place = Some(ActorId(id)).filter(|id| id.0 != 0).and_then(|id| self.by_id.get(&id));
        place.map_or(0.0, |&place| self.at(place).pace.delay(&self.clock))
    }

    /// The channel is unbound if its bind was in a datagram that was lost.
    pub(super) fn apply_pace(&mut self, channel: ChannelIndex, period: u16) {
        if let Some(place) = self.bound_to(channel) {
            let held = self.places.at_mut(place);
            held.pace.declare(period, held.history.len() == 0, &self.clock);
        }
    }

    fn join_parent(&mut self, parent: u64) {
        if let Some(place) = Some(ActorId(parent)).filter(|id| id.0 != 0).and_then(|id| self.find(id)) {
            self.at_mut(place).children += 1;
        }
    }

    fn rebind(&mut self, place: u32, state: State, header: ActorHeader, fields: u64, tick: u64) {
        let held = self.places.at_mut(place);
        let (old_hidden, old_header) = (held.hidden(), std::mem::replace(&mut held.header, header));
        self.new_values.set_all(&held.class, state);
        self.advance(place, Update { fields, tick, needed_from: 0, old_hidden });
        if header != old_header {
            self.restate(place, &old_header, tick);
        }
    }

    /// Applies the new values, and tells the game what they changed.
    #[inline]
    fn advance(&mut self, place: u32, Update { fields, tick, needed_from, old_hidden }: Update) {
        let (held, before) = (self.places.at_mut(place), &mut self.words);
        held.state.words.as_slice().clone_into(before);
        let changed = self.new_values.swap(&held.class, &mut held.state);
        let keep_from = needed_from.min(tick.saturating_sub(self.history_ticks));
        held.advance(tick, (before, changed), self.horizon, keep_from, &self.clock);
        held.leaving = None;

        let (class, hidden) = (&held.class, held.hidden());
        let toggled = hidden ^ old_hidden;
        let markers = class.fields_in(toggled).filter(|(_, field)| field.marks.is_some());
        let noticed = markers.fold(0, |all, (index, _)| all | 1 << index)
            | fields & class.notify_always
            | changed & (fields | toggled);
        for (_, field) in class.fields_in(changed & class.references) {
            if let Storage::Inline(range) = &field.storage {
                self.references.remove(place, &field.kind, &before[range.clone()]);
                self.references.add(place, &field.kind, &held.state.words[range.clone()]);
            }
        }
        let (mut displaced, mut stored) = (0, Vec::new());
        for (index, value, old) in self.new_values.take_heap_values(class) {
            let new = &held.state.heap[value];
            displaced += old.bytes_not_in(new);
            if (changed & class.references) >> index & 1 != 0 {
                self.references.replace(place, &class.fields[index].kind, &old, new);
            }
            if noticed >> index & 1 != 0 {
                stored.push([old, new.clone()]);
            }
        }
        if noticed != 0 {
            let change = Change::new(class, noticed, [old_hidden, hidden], [before, &held.state.words], stored);
            let extra = change.heap_bytes();
            self.events.push(Queued::About(place, ClientEvent::Changed(held.notice(tick), change)), extra);
        }
        // Even with no notice: an earlier event may hold a value that was sent again.
        self.events.charge(displaced);
    }

    #[cold]
    fn restate(&mut self, place: u32, old: &ActorHeader, tick: u64) {
        let (former_delay, held) = (self.delay_of(carrier(old)), self.places.at_mut(place));
        let (new, reparented) = (held.header, (old.parent, old.attached) != (held.header.parent, held.header.attached));
        if old.teleports != new.teleports {
            held.note_teleport();
        }
        let is_transferred = carrier(old) != carrier(&new);
        if is_transferred {
            held.transfer = Some(Box::new(Transfer::new(held, old)));
            held.pace.set_out(former_delay, held.tick, &self.clock);
        }
        held.restart(if is_transferred { u64::MAX } else { new.audience.visible & !old.audience.visible });
        if (old.owned, old.possessed, old.owner) != (new.owned, new.possessed, new.owner) {
            self.announce(place, tick, ClientEvent::OwnerChanged);
        }
        if reparented {
            self.announce(place, tick, ClientEvent::ParentChanged);
            self.join_parent(new.parent);
            if let Some((parent, reason, tick)) = self.leave_parent(old.parent) {
                self.remove(parent, reason, tick);
            }
        }
    }

    pub(super) fn note_torn_off(&mut self, id: ActorId, incarnation: u64, tick: u64) {
        let is_meant = |held: &Held| held.incarnation <= incarnation && held.tick <= tick;
        if let Some(place) = self.find(id).filter(|&place| is_meant(self.at(place))) {
            self.at_mut(place).is_torn_off = true;
        }
    }

    /// A close may be repeated, or come in a stream after a newer bind. Then it does nothing.
    pub(super) fn apply_close(&mut self, Close { channel, reason, id, incarnation }: Close, tick: u64) {
        let is_meant =
            |held: &Held| held.incarnation <= incarnation && held.channel.is_none_or(|bound| bound == channel);
        let named = match id {
            Some(id) => self.find(id).filter(|&place| is_meant(self.at(place))),
            None => self.bound_to(channel),
        };
        let Some(place) = named.filter(|&place| self.at(place).tick <= tick) else { return };
        self.unbind(place);
        // A successor that never arrived may be leaving, and the one that it was to replace is long dead.
        let held = self.at(place);
        match reason.map(|reason| if held.incarnation < incarnation { held.cause_of_death() } else { reason }) {
            Some(_) if held.is_dead() => {}
            Some(reason) if held.children > 0 => self.at_mut(place).leaving = Some((reason, tick)),
            Some(reason) => self.remove(place, reason, tick),
            None => {}
        }
    }
}

struct Update {
    /// The fields that it held.
    fields: u64,
    tick: u64,
    /// No later update has a baseline older than this.
    needed_from: u64,
    /// The fields that could not be seen before it.
    old_hidden: u64,
}
