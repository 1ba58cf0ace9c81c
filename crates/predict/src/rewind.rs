//! Where actors have been, on the server.

use std::collections::VecDeque;

use repgraph::glam::DVec3;
use repgraph::{Actor, Input, Replicate, World};

use crate::frame::{Entry, Frame};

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
    tick: f64,
    /// The newest state that was drawn. Each actor is `share` of the way from there to `towards`, or away from it.
    frame: Option<&'a Frame<P>>,
    towards: Option<&'a Frame<P>>,
    share: f64,
    /// The furthest that this takes any of them along an axis.
    longest_shift: f64,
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
        let (mut entries, mut longest_step) = self.reopen(tick);
        for actor in world.actors_of::<C>() {
            let Some((position, teleports)) = world.drawn_position(actor).zip(world.teleports(actor)) else { continue };
            let entry = Entry { actor, position, teleports, pose: pose(actor) };
            if let Some(before) = self.frames.back().and_then(|before| before.follow(&entry, entries.len())) {
                longest_step = longest_step.max((position - before).abs().max_element());
            }
            entries.push(entry);
        }
        self.frames.push_back(Frame::new(tick, entries, longest_step));
    }

    /// Takes out what a tick has so far, and its longest step. A frame that has passed the limit lends its memory.
    fn reopen(&mut self, tick: u64) -> (Vec<Entry<P>>, f64) {
        if self.frames.back().is_some_and(|newest| newest.tick() > tick) {
            // They are another server's.
            self.frames.clear();
        }
        let mut entries = Vec::new();
        while self.frames.front().is_some_and(|oldest| oldest.tick() + self.limit.max(1) <= tick) {
            entries = self.frames.pop_front().map_or(entries, Frame::into_entries);
            entries.clear();
        }
        match self.frames.back().filter(|newest| newest.tick() == tick).map(Frame::longest_step) {
            Some(longest_step) => (self.frames.pop_back().map_or(entries, Frame::into_entries), longest_step),
            None => (entries, 0.0),
        }
    }

    /// What the player saw when they made this input, or the nearest to that which the limit allows.
    pub fn seen_by<I>(&self, input: &Input<I>) -> Moment<'_, P> {
        let ends = self.frames.front().zip(self.frames.back());
        let claimed = input.view_tick.max(input.tick.0.saturating_sub(self.limit) as f64);
        let tick = ends.map_or(claimed, |(oldest, newest)| claimed.clamp(oldest.tick() as f64, newest.tick() as f64));
        let [from, to] = input.view_states().map(|tick| self.frames.binary_search_by_key(&tick.0, Frame::tick).ok());
        let (from, to) = from.zip(to).filter(|_| tick == input.view_tick).unwrap_or_else(|| {
            let after = self.frames.partition_point(|frame| frame.tick() as f64 <= tick);
            (after.saturating_sub(1), after)
        });
        let is_past_both = self.frames.get(to).is_some_and(|frame| frame.tick() as f64 <= tick);
        let [frame, towards] = if is_past_both { [to, from] } else { [from, to] }.map(|index| self.frames.get(index));
        let ticks = frame.zip(towards).filter(|_| from != to).map(|(a, b)| (a.tick() as f64, b.tick() as f64));
        let share = ticks.map_or(0.0, |(start, end)| (tick - start) / (end - start));
        let steps = self.frames.iter().take(to + 1).skip(from + 1).map(Frame::longest_step);
        Moment { tick, frame, towards, share, longest_shift: share.abs() * steps.sum::<f64>() }
    }
}

impl<'a, P> Moment<'a, P> {
    /// The tick, with its fraction. It is later than the input's view tick if the limit held that back.
    pub fn tick(self) -> f64 {
        self.tick
    }

    /// One actor, if it was recorded then.
    pub fn get(self, actor: Actor) -> Option<Seen<'a, P>> {
        Some(self.seen(self.frame?.find(actor, 0)?))
    }

    /// The actors that were within a distance of a point: the candidates for the game's own test of a hit.
    pub fn within(self, center: impl Into<DVec3>, radius: f64) -> impl Iterator<Item = Seen<'a, P>> {
        let center = center.into();
        self.frame
            .into_iter()
            .flat_map(move |frame| frame.near(center, radius + self.longest_shift))
            .map(move |found| self.seen(found))
            .filter(move |seen| seen.position.distance(center) <= radius)
    }

    fn seen(self, (place, entry): (usize, &'a Entry<P>)) -> Seen<'a, P> {
        let end = self.towards.and_then(|frame| frame.follow(entry, place)).unwrap_or(entry.position);
        Seen { actor: entry.actor, position: entry.position + (end - entry.position) * self.share, pose: &entry.pose }
    }
}
