//! Makes a step of each tick, and of each reset.

use std::any::Any;
use std::ops::Range;

use super::Authority;
use crate::bus::Seats;
use crate::bus::letters::Clock;
use crate::bus::records::{Order, Record};
use crate::entry::encode_map;
use crate::entry::players::{PlayerNews, Who};
use crate::ids::{Row, Time};
use crate::map::Map;
use crate::regions::{Audience, PERIOD, Regions};
use crate::replication::ordering::mailbox::Multicasts;
use crate::schema::Schema;
use crate::server::Server;
use crate::server::gateway::terms::Terms;
use crate::world::{Flags, Mark, Namer, World};

impl Server {
    /// The world is committed. The gateways work on this step while the connections here are served.
    pub(in crate::server) fn publish_tick(&mut self, context: &dyn Any) {
        let rules = self.rules(context);
        let Some(authority) = &mut self.authority else { return };
        let newcomers = authority.seating.start(authority.log.next());
        if newcomers != 0 {
            let terms = &Terms::encode(self.world.schema(), &self.config);
            let welcome = Record::Welcome { terms, map: &authority.map.1, is_playing: self.is_playing };
            authority.parcels.add(newcomers, &welcome);
            authority.regions.note_new_gateway();
        }
        for (audience, is_new) in [(newcomers, true), (authority.seating.started() & !newcomers, false)] {
            let ghosts = if audience == 0 { Vec::new() } else { self.world.describe_ghosts(is_new) };
            ghosts.into_iter().for_each(|ghost| authority.parcels.add(audience, &Record::Ghost(ghost)));
        }
        let unaware = if rules == authority.rules { newcomers } else { authority.seating.started() };
        authority.parcels.add(unaware, &Record::Rules(rules.clone()));
        authority.rules = rules;

        let is_period_over = authority.find_needs(&mut self.world, self.now);
        let (world, namer) = (&self.world, self.world.namer(false));
        authority.add_actors(world);
        authority.add_players(world, &namer);
        authority.add_calls(&self.multicasts, |row, _| namer.name(row));
        authority.regions.end_step(world);
        if is_period_over {
            authority.end_period(world, self.now);
        }
        authority.send_step(Some(Clock { tick: world.tick().0, time: self.now.into() }), self.now);
    }

    /// The world is about to be reset. The calls that were made on it go first, to run on what the gateways have.
    pub(in crate::server) fn publish_reset(&mut self, map: Option<&Map>) {
        let Some(authority) = &mut self.authority else { return };
        authority.add_calls(&self.multicasts, |row, held| (held != 0).then(|| Who::Living(self.world.id_of(row).0)));
        authority.add_ears(&mut self.world, 0..authority.players.capacity());
        let keeps_map = authority.map.0 == map.map(Map::hash);
        authority.load_map(self.world.schema(), map);
        let reset = Record::Reset { keeps_map, map: if keeps_map { &[] } else { &authority.map.1 } };
        authority.parcels.add(authority.seating.started(), &reset);
        authority.send_step(None, self.now);
        authority.regions = Regions::default();
    }
}

impl Authority {
    pub(super) fn load_map(&mut self, schema: &Schema, map: Option<&Map>) {
        if self.map.0 != map.map(Map::hash) {
            self.map = (map.map(Map::hash), Vec::new());
            map.into_iter().for_each(|map| encode_map(schema, map, &mut self.map.1));
        }
    }

    /// Works out which gateways hold each actor from this step on. Returns whether that ends a period.
    fn find_needs(&mut self, world: &mut World, now: Time) -> bool {
        let Self { players, regions, seating, rules, period: (began, looked_at), .. } = self;
        let share = now.since(*began).div_duration_f64(PERIOD).min(1.0);
        let seat_of = &|connection| players.get(connection).map_or(0, |player| 1 << player.seat());
        let (everyone, whole) = (seating.started(), seating.whole(*rules != Default::default()));
        let audience = Audience { everyone, whole, seat_of };
        let end = ((players.capacity() as f64 * share) as usize).max(*looked_at);
        let in_turn = std::mem::replace(looked_at, end)..end;
        let touched = world.observers().touched().to_vec();
        // Before the tick's moves are filed, since a viewer that has left a target stays where that was in the last tick.
        for &index in touched.iter().filter(|&&index| players.at(index as usize).is_some()) {
            world.catch_up_viewers(index as usize, |target| regions.last_place(target));
        }
        let due = if regions.follow_changes(world, audience) { 0..players.capacity() } else { in_turn };
        let touched = touched.into_iter().map(|index| (index as usize, false));
        for (index, is_due) in touched.chain(due.map(|index| (index, true))) {
            let Some(seat) = players.at(index).map(|player| 1 << player.seat()) else { continue };
            if is_due {
                world.catch_up_viewers(index, |target| regions.last_place(target));
                let observer = world.observers().at(index);
                regions.look(world, observer, seat, observer.preferred());
            } else {
                let observer = world.observers().at(index);
                regions.look(world, observer, seat, observer.reviews().iter().copied());
            }
        }
        regions.sweep(world, share, audience);
        share == 1.0
    }

    fn add_actors(&mut self, world: &World) {
        let Self { regions, parcels, described, .. } = self;
        let mut describe = |row, audience: Seats, is_unknown, dying| {
            if audience != 0 {
                parcels.add(audience, &Record::Actor(Box::new(world.describe(row, is_unknown, dying))));
            }
        };
        let (changes, is_alive) = (world.changes(), |&&row: &&Row| world.is(row, Flags::ALIVE));
        for (&row, place) in changes.dying().iter().zip(0..) {
            let (held, gained) = regions.holders(row);
            describe(row, held, false, Some(place));
            describe(row, gained, true, Some(place));
        }
        regions.gainers().iter().filter(is_alive).for_each(|&row| describe(row, regions.holders(row).1, true, None));
        described.clear();
        let eventful = [Mark::Reconfigured, Mark::Tuned, Mark::Forced].map(|mark| changes.marked(mark).rows());
        eventful.into_iter().flatten().filter(is_alive).for_each(|&row| described.insert(row));
        described.rows().iter().for_each(|&row| describe(row, regions.holders(row).0, false, None));

        // A move that is finer than its precision writes nothing, and still counts for relevancy.
        let written = changes.marked(Mark::Written);
        let moved = changes.marked(Mark::Moved).rows().iter().filter(|&&row| !written.contains(row));
        for &row in written.rows().iter().chain(moved).filter(is_alive) {
            let (held, _) = regions.holders(row);
            if held == 0 || described.contains(row) {
                continue;
            } else if world.has_written_heap(row) {
                parcels.add(held, &Record::Actor(Box::new(world.describe(row, false, None))));
            } else {
                world.put_update(row, parcels.updates(held));
            }
        }
    }

    fn add_players(&mut self, world: &World, namer: &Namer) {
        let mut news = PlayerNews::default();
        for player in world.observers().touched().iter().filter_map(|&index| self.players.at(index as usize)) {
            let (id, seat, observer) = (player.id(), 1 << player.seat(), world.observers().at(player.id().index()));
            let viewers = observer.viewers().iter().map(|viewer| world.describe_viewer(viewer, namer)).collect();
            self.parcels.add(seat, &Record::Viewers { player: id.index, cull_scale: observer.cull_scale(), viewers });
            world.capture_player(namer, (id, observer), false, &mut news);
            news.memberships.drain(..).for_each(|membership| self.parcels.add(seat, &Record::Membership(membership)));
            news.preferences
                .drain(..)
                .for_each(|preferences| self.parcels.add(seat, &Record::Preferences(preferences)));
        }
    }

    /// These players' viewers are about to end, so their gateways will never hear where those went in this tick.
    pub(super) fn add_ears(&mut self, world: &mut World, indices: Range<usize>) {
        if !self.has_near_broadcast {
            return;
        }
        for player in indices.filter_map(|index| self.players.at(index)) {
            let id = player.id();
            world.catch_up_viewers(id.index(), |target| self.regions.last_place(target));
            let places = world.observers().at(id.index()).viewers().iter().map(|it| world.place_of_viewer(it));
            let places = places.map(|(eye, space)| (eye, space.0)).collect();
            self.parcels.add(1 << player.seat(), &Record::Ears { player: id.index, places });
        }
    }

    /// `name` is given an actor, and the gateways that had it before this step.
    fn add_calls(&mut self, multicasts: &Multicasts, name: impl Fn(Row, Seats) -> Option<Who>) {
        let name = |row: Option<Row>| {
            let (held, gained) = self.regions.holders(row?);
            Some((name(row?, held)?, held | gained))
        };
        for call in multicasts.calls() {
            if let Some((actor, audience)) = name(call.row) {
                let order = Order::Multicast { actor, settled: call.settled, message: call.message.body() };
                self.parcels.add(audience, &Record::Order(call.order, order));
            }
        }
        for (player, seat, call) in self.calls.drain(..) {
            // One with no name still goes, and is dropped there, so that both sides count the same bytes.
            let (actor, message) = (name(call.row).map(|(actor, _)| actor), call.message.body());
            let order = Order::Call { player, actor, message };
            self.parcels.add(seat, &Record::Order(call.order, order));
        }
    }

    fn end_period(&mut self, world: &World, now: Time) {
        self.regions.end_period(|row, seats| {
            if !world.is(row, Flags::FROM_MAP) {
                self.parcels.add(seats, &Record::Withdrawal(world.id_of(row).0));
            }
        });
        self.period = (now, 0);
    }

    fn send_step(&mut self, clock: Option<Clock>, now: Time) {
        self.has_near_broadcast = false;
        let horizon = self.log.horizon();
        let behind = self.seating.those(|seat| seat.next_step() < horizon);
        self.log.publish(&mut *self.bus, &mut self.parcels, self.seating.tallies(), behind, (clock, now));
    }
}
