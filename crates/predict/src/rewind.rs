//! Where actors have been, on the server.

use std::collections::{HashMap, VecDeque};
use std::sync::OnceLock;

use repgraph::glam::DVec3;
use repgraph::{Actor, Input, Replicate, World};

/// The last few ticks of the actors that can be hit.
///
/// `P` is what else a hit depends on, such as a heading or a crouch.
#[derive(Debug)]
pub struct Rewind<P = ()> {
    limit: u64,
    /// Oldest first.
    frames: VecDeque<Frame<P>>,
}

/// The world as one player saw it.
#[derive(Debug)]
pub struct Moment<'a, P> {
    frame: Option<&'a Frame<P>>,
    tick: f64,
}

impl<P> Clone for Moment<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Moment<'_, P> {}

/// An actor as one player saw it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Seen<'a, P> {
    /// It may have been despawned since.
    pub actor: Actor,
    /// Where it was drawn.
    pub position: DVec3,
    /// As it was recorded in the last whole tick.
    pub pose: &'a P,
}

/// The actors of one tick, on their way to the next.
#[derive(Debug)]
struct Frame<P> {
    tick: u64,
    entries: Vec<Entry<P>>,
    /// The furthest that any of them goes along x.
    longest_step: f64,
    /// These two are made on the first query, since most ticks get none.
    places: OnceLock<HashMap<Actor, usize>>,
    along_x: OnceLock<Vec<(f64, usize)>>,
}

#[derive(Debug)]
struct Entry<P> {
    actor: Actor,
    position: DVec3,
    step: DVec3,
    teleports: u8,
    pose: P,
}

impl<P> Frame<P> {
    fn place_of(&self, actor: Actor) -> Option<usize> {
        let index = || self.entries.iter().enumerate().map(|(place, entry)| (entry.actor, place)).collect();
        self.places.get_or_init(index).get(&actor).copied()
    }

    /// The places of those that may come within a distance of an x.
    fn near_x(&self, x: f64, distance: f64) -> impl Iterator<Item = usize> {
        let sorted = self.along_x.get_or_init(|| {
            let mut sorted: Vec<_> = self.entries.iter().map(|entry| entry.position.x).zip(0..).collect();
            sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            sorted
        });
        let reach = distance + self.longest_step;
        let first = sorted.partition_point(|(at, _)| *at < x - reach);
        sorted[first..].iter().take_while(move |(at, _)| *at <= x + reach).map(|(_, place)| *place)
    }

    fn seen(&self, place: usize, tick: f64) -> Seen<'_, P> {
        let Entry { actor, position, step, pose, .. } = &self.entries[place];
        Seen { actor: *actor, position: position + step * (tick - self.tick as f64), pose }
    }

    /// Notes where an actor is in the next tick. It is mostly at the same place in both.
    fn lead_to(&mut self, next: &Entry<P>, likely: usize) {
        let is_there = self.entries.get(likely).is_some_and(|entry| entry.actor == next.actor);
        let Some(place) = is_there.then_some(likely).or_else(|| self.place_of(next.actor)) else { return };
        let entry = &mut self.entries[place];
        if entry.teleports == next.teleports {
            entry.step = next.position - entry.position;
            self.longest_step = self.longest_step.max(entry.step.x.abs());
        }
    }
}

impl Rewind {
    /// Keeps the actors of a class as they are in the tick that has just run. Call it straight after
    /// [`Server::tick`](repgraph::Server::tick), once for each class that can be hit.
    pub fn record<C: Replicate>(&mut self, world: &World) {
        self.record_with::<C>(world, |_| ());
    }
}

impl<P> Rewind<P> {
    /// No player is rewound by more than `limit` ticks, whatever the client claims. An honest one needs its round trip
    /// and about seven ticks more.
    pub fn new(limit: u32) -> Self {
        Self { limit: limit.into(), frames: VecDeque::new() }
    }

    /// As [`record`](Rewind::record), with a pose for each actor.
    pub fn record_with<C: Replicate>(&mut self, world: &World, mut pose: impl FnMut(Actor) -> P) {
        let tick = world.tick().0.saturating_sub(1);
        let mut frame = self.take_frame(tick);
        let mut before = self.frames.back_mut().filter(|before| before.tick + 1 == tick);
        for actor in world.actors_of::<C>() {
            let Some((position, teleports)) = world.drawn_position(actor).zip(world.teleports(actor)) else { continue };
            let entry = Entry { actor, position, step: DVec3::ZERO, teleports, pose: pose(actor) };
            if let Some(before) = &mut before {
                before.lead_to(&entry, frame.entries.len());
            }
            frame.entries.push(entry);
        }
        self.frames.push_back(frame);
    }

    /// The frame to record a tick in, with no index. One that has passed the limit lends its memory.
    fn take_frame(&mut self, tick: u64) -> Frame<P> {
        let mut entries = Vec::new();
        while let Some(oldest) = self.frames.front()
            && oldest.tick + self.limit.max(1) <= tick
        {
            entries = self.frames.pop_front().map_or(entries, |oldest| oldest.entries);
            entries.clear();
        }
        if self.frames.back().is_some_and(|newest| newest.tick == tick) {
            entries = self.frames.pop_back().map_or(entries, |newest| newest.entries);
        }
        Frame { tick, entries, longest_step: 0.0, places: OnceLock::new(), along_x: OnceLock::new() }
    }

    /// What the player saw when they made this input, or the nearest to that which the limit allows.
    pub fn seen_by<I>(&self, input: &Input<I>) -> Moment<'_, P> {
        let (oldest, newest) = (self.frames.front(), self.frames.back());
        let span = oldest.zip(newest).map(|(oldest, newest)| (oldest.tick as f64, newest.tick as f64));
        let claimed = input.view_tick.max(input.tick.0.saturating_sub(self.limit) as f64);
        let tick = span.map_or(claimed, |(oldest, newest)| claimed.clamp(oldest, newest));
        Moment { frame: self.frames.iter().rfind(|frame| frame.tick as f64 <= tick), tick }
    }
}

impl<'a, P> Moment<'a, P> {
    /// The tick, with its fraction. It is later than the input's view tick if the limit held that back.
    pub fn tick(self) -> f64 {
        self.tick
    }

    /// One actor, if it was recorded then.
    pub fn get(self, actor: Actor) -> Option<Seen<'a, P>> {
        let frame = self.frame?;
        Some(frame.seen(frame.place_of(actor)?, self.tick))
    }

    /// The actors that were within a distance of a point: the candidates for the game's own test of a hit.
    pub fn within(self, center: impl Into<DVec3>, radius: f64) -> impl Iterator<Item = Seen<'a, P>> {
        let (center, tick) = (center.into(), self.tick);
        self.frame
            .into_iter()
            .flat_map(move |frame| frame.near_x(center.x, radius).map(move |place| frame.seen(place, tick)))
            .filter(move |seen| seen.position.distance(center) <= radius)
    }
}
