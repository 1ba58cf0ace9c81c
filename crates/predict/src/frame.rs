//! The recorded actors of one tick.

use std::sync::OnceLock;

use repgraph::Actor;
use repgraph::glam::{DVec3, Vec3};

#[derive(Debug)]
pub(crate) struct Entry<P> {
    pub(crate) actor: Actor,
    pub(crate) position: DVec3,
    pub(crate) teleports: u8,
    pub(crate) pose: P,
}

#[derive(Debug)]
pub(crate) struct Frame<P> {
    tick: u64,
    entries: Vec<Entry<P>>,
    /// The furthest that any of them came along an axis since the frame before.
    longest_step: f64,
    /// By `Actor::index`. This and the next are made when they are first wanted, since most ticks get no query.
    places: OnceLock<Vec<u32>>,
    /// Positions and places. They are small and side by side, since a query reads many that it does not find.
    along_x: OnceLock<Vec<(Vec3, u32)>>,
}

impl<P> Frame<P> {
    pub(crate) fn new(tick: u64, entries: Vec<Entry<P>>, longest_step: f64) -> Self {
        Self { tick, entries, longest_step, places: OnceLock::new(), along_x: OnceLock::new() }
    }

    pub(crate) fn into_entries(self) -> Vec<Entry<P>> {
        self.entries
    }

    pub(crate) fn tick(&self) -> u64 {
        self.tick
    }

    pub(crate) fn longest_step(&self) -> f64 {
        self.longest_step
    }

    /// An actor's place and entry. It is mostly at the same place in each frame.
    pub(crate) fn find(&self, actor: Actor, likely: usize) -> Option<(usize, &Entry<P>)> {
        let at = |place| self.entries.get(place).filter(|entry: &&Entry<P>| entry.actor == actor).map(|it| (place, it));
        at(likely).or_else(|| at(*self.places.get_or_init(|| self.index_places()).get(actor.index())? as usize))
    }

    /// Where another frame's actor is in this one, unless it is missing or there is a teleport between the two.
    pub(crate) fn follow(&self, entry: &Entry<P>, likely: usize) -> Option<DVec3> {
        let (_, here) = self.find(entry.actor, likely)?;
        (here.teleports == entry.teleports).then_some(here.position)
    }

    /// The places and entries of all that are within a distance of a point on each axis, and perhaps a few more.
    pub(crate) fn near(&self, center: DVec3, distance: f64) -> impl Iterator<Item = (usize, &Entry<P>)> {
        // Rounding keeps the order of numbers, so it loses none.
        let (least, most) = ((center - distance).as_vec3(), (center + distance).as_vec3());
        let sorted = self.along_x.get_or_init(|| self.sort_along_x());
        sorted[sorted.partition_point(|(at, _)| at.x < least.x)..]
            .iter()
            .take_while(move |(at, _)| at.x <= most.x)
            .filter(move |(at, _)| (at.cmpge(least) & at.cmple(most)).all())
            .map(|&(_, place)| (place as usize, &self.entries[place as usize]))
    }

    fn index_places(&self) -> Vec<u32> {
        let mut places = vec![0; self.entries.iter().map(|entry| entry.actor.index() + 1).max().unwrap_or(0)];
        self.entries.iter().zip(0..).for_each(|(entry, place)| places[entry.actor.index()] = place);
        places
    }

    fn sort_along_x(&self) -> Vec<(Vec3, u32)> {
        // Plain integers sort several times faster than pairs do.
        let key = |(entry, place): (&Entry<P>, u32)| i64::from(rank(entry.position.x as f32)) << 32 | i64::from(place);
        let mut keys: Vec<_> = self.entries.iter().zip(0..).map(key).collect();
        keys.sort_unstable();
        keys.iter().map(|&key| (self.entries[key as u32 as usize].position.as_vec3(), key as u32)).collect()
    }
}

/// An integer that sorts as the float does.
fn rank(float: f32) -> i32 {
    let magnitude = float.abs().to_bits() as i32;
    if float < 0.0 { -magnitude } else { magnitude }
}
