//! An authority's gateways.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::GatewayStats;
use super::players::Remote;
use crate::bus::letters::Tally;
use crate::bus::uplink::UplinkReceiver;
use crate::bus::{MAX_GATEWAYS, Seats};
use crate::error::Result;
use crate::ids::{ConnectionId, Time};

#[derive(Default)]
pub(super) struct Seating(Vec<Option<Seat>>);

pub(super) struct Seat {
    nonce: u64,
    name: String,
    whole_world: Option<bool>,
    stage: Stage,
    heard: Time,
    /// As it last told.
    next_step: u64,
    actors: usize,
    uplink: UplinkReceiver,
    /// By their ids there, in bits.
    players: FxHashMap<u64, ConnectionId>,
    joined: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Offered,
    /// It listens at its seat, so it can be sent the world.
    Listening,
    Started {
        first_step: u64,
    },
}

impl Seating {
    fn iter(&self) -> impl Iterator<Item = (usize, &Seat)> + Clone {
        self.0.iter().enumerate().filter_map(|(number, seat)| Some((number, seat.as_ref()?)))
    }

    pub(super) fn those(&self, passes: impl Fn(&Seat) -> bool) -> Seats {
        self.iter().fold(0, |seats, (number, seat)| seats | Seats::from(passes(seat)) << number)
    }

    pub(super) fn started(&self) -> Seats {
        self.those(Seat::is_started)
    }

    /// Those that take the whole world. The game's own rules may read any actor.
    pub(super) fn whole(&self, has_rules: bool) -> Seats {
        self.those(|seat| seat.is_started() && seat.whole_world.unwrap_or(has_rules))
    }

    pub(super) fn get(&self, number: usize) -> Option<&Seat> {
        self.0.get(number)?.as_ref()
    }

    pub(super) fn get_mut(&mut self, number: usize) -> Option<&mut Seat> {
        self.0.get_mut(number)?.as_mut()
    }

    pub(super) fn find(&self, nonce: u64) -> Option<usize> {
        self.iter().find(|(_, seat)| seat.nonce == nonce).map(|(number, _)| number)
    }

    /// The seat that a gateway has, or is now given, if one is free.
    pub(super) fn offer(&mut self, nonce: u64, name: &str, whole_world: Option<bool>, now: Time) -> Option<usize> {
        let number = self.find(nonce).or_else(|| (0..MAX_GATEWAYS).find(|&number| self.get(number).is_none()))?;
        self.0.resize_with(self.0.len().max(number + 1), || None);
        self.0[number].get_or_insert_with(|| {
            let (next_step, actors, uplink, players, joined) = Default::default();
            let (name, stage) = (name.into(), Stage::Offered);
            Seat { nonce, name, whole_world, stage, heard: now, next_step, actors, uplink, players, joined }
        });
        Some(number)
    }

    pub(super) fn vacate(&mut self, number: usize) -> Option<Seat> {
        self.0.get_mut(number)?.take()
    }

    /// Starts those that are listening, and returns them.
    pub(super) fn start(&mut self, first_step: u64) -> Seats {
        let listening = self.those(|seat| seat.stage == Stage::Listening);
        for seat in self.0.iter_mut().flatten().filter(|seat| seat.stage == Stage::Listening) {
            (seat.stage, seat.next_step) = (Stage::Started { first_step }, first_step);
        }
        listening
    }

    pub(super) fn tallies(&self) -> impl Iterator<Item = (usize, Tally)> + Clone {
        self.iter().filter_map(|(number, Seat { nonce, stage, uplink, .. })| {
            let Stage::Started { first_step } = *stage else { return None };
            Some((number, Tally { nonce: *nonce, first_step, chunks: 0, received: uplink.received() }))
        })
    }

    pub(super) fn stats(&self, next_step: u64) -> impl Iterator<Item = GatewayStats<'_>> {
        self.iter().filter(|(_, seat)| seat.is_started()).map(move |(_, seat)| GatewayStats {
            name: &seat.name,
            connections: seat.joined,
            actors: seat.actors,
            ticks_behind: next_step.saturating_sub(seat.next_step),
        })
    }

    pub(super) fn note_joined(&mut self, number: usize) {
        self.get_mut(number).into_iter().for_each(|seat| seat.joined += 1);
    }

    pub(super) fn note_left(&mut self, player: &Remote) {
        if let Some(seat) = self.get_mut(player.seat()) {
            seat.players.remove(&player.alias());
            seat.joined -= usize::from(player.is_joined());
        }
    }
}

impl Seat {
    pub(super) fn nonce(&self) -> u64 {
        self.nonce
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_started(&self) -> bool {
        matches!(self.stage, Stage::Started { .. })
    }

    pub(super) fn next_step(&self) -> u64 {
        self.next_step
    }

    pub(super) fn silence(&self, now: Time) -> Duration {
        now.since(self.heard)
    }

    pub(super) fn note_post(&mut self, next_step: u64, actors: u64, now: Time) {
        (self.heard, self.next_step) = (now, self.next_step.max(next_step));
        self.actors = actors.try_into().unwrap_or(usize::MAX);
        if self.stage == Stage::Offered {
            self.stage = Stage::Listening;
        }
    }

    /// Returns the reports that the piece completes.
    pub(super) fn take_piece(&mut self, offset: u64, piece: &[u8]) -> Result<Vec<u8>> {
        if self.is_started() { self.uplink.take_piece(offset, piece) } else { Ok(Vec::new()) }
    }

    #[inline]
    pub(super) fn player(&self, alias: u64) -> Option<ConnectionId> {
        self.players.get(&alias).copied()
    }

    pub(super) fn add_player(&mut self, alias: u64, connection: ConnectionId) {
        self.players.insert(alias, connection);
    }

    /// In the order of their ids here.
    pub(super) fn players(&self) -> Vec<ConnectionId> {
        let mut players: Vec<_> = self.players.values().copied().collect();
        players.sort_unstable();
        players
    }
}
