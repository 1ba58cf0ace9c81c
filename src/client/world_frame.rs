//! Where an actor is in the world, when its own position is an offset from whatever carries it.

use glam::DVec3;

use super::blend::blend_next;
use super::held::Held;
use super::sampling::{Sampler, Span};
use super::view::Replica;
use crate::codec::bind::ActorHeader;
use crate::ids::ActorId;
use crate::schema::class::Storage;
use crate::schema::kind::Shape;
use crate::schema::number::Number;

/// How many recent transfers in one chain are followed back. Old links and new ones may form a cycle between them.
const MAX_TRANSFERS: u8 = 4;

/// The actor that one is attached to, or zero for the world.
pub(super) fn carrier(header: &ActorHeader) -> u64 {
    if header.attached { header.parent } else { 0 }
}

/// A change of carrier.
#[derive(Clone)]
pub(super) struct Transfer {
    /// The tick of the first state on the new carrier.
    tick: u64,
    former: u64,
    former_since: u64,
    is_teleport: bool,
}

impl Transfer {
    /// Of an actor whose newest state has just replaced the header `old`.
    pub(super) fn new(held: &Held, old: &ActorHeader) -> Self {
        let former_since = held.transfer.as_ref().map_or(0, |before| before.tick);
        Self {
            tick: held.tick,
            former: carrier(old),
            former_since,
            is_teleport: old.teleports != held.header.teleports,
        }
    }
}

/// Where a class keeps its position.
struct Layout<'a> {
    field: usize,
    words: std::ops::Range<usize>,
    number: &'a Number,
    axes: usize,
}

impl<'a> Layout<'a> {
    fn of(actor: Replica<'a>) -> Option<Self> {
        let field = actor.class().position.filter(|&field| actor.state.absent >> field & 1 == 0)?;
        match (&actor.class().fields[field].storage, &actor.class().fields[field].kind.0) {
            (Storage::Inline(words), Shape::Vector(number, axes)) => {
                Some(Self { field, words: words.clone(), number, axes: *axes })
            }
            _ => None,
        }
    }

    fn read(&self, Span { mut from, mut to, fraction }: Span) -> DVec3 {
        let axis = |axis| if axis < self.axes { blend_next(self.number, &mut from, &mut to, fraction) } else { 0.0 };
        DVec3::from_array(std::array::from_fn(axis))
    }
}

impl<'a> Sampler<'a> {
    /// With no `tick`, each actor of the chain is taken at its own, so that a rider stays on what it is drawn on.
    pub(super) fn position(self, id: ActorId, tick: Option<f64>) -> Option<DVec3> {
        let actor = self.store.drawn(id)?;
        let is_placed = Layout::of(actor).is_some() || actor.is_attached();
        is_placed.then(|| self.in_world(actor, tick, MAX_TRANSFERS))?
    }

    /// Its offset from its present carrier and the axes of that, if it is sampled from before it came there.
    pub(super) fn offset_before_transfer(self, actor: Replica<'a>, tick: Option<f64>) -> Option<(DVec3, usize)> {
        let (held, in_world) = (actor.held?, self.before_transfer(actor, tick, MAX_TRANSFERS)?);
        Some((in_world - self.carrier_in_world(held, tick, MAX_TRANSFERS)?, Layout::of(actor)?.axes))
    }

    /// The place of the actor that carries another now, which is the origin if there is none.
    fn carrier_in_world(self, held: &Held, tick: Option<f64>, transfers: u8) -> Option<DVec3> {
        match carrier(&held.header) {
            0 => Some(DVec3::ZERO),
            _ => self.in_world(self.carrier_of(held)?, tick, transfers),
        }
    }

    /// An actor that the client still has is not on a removed one that had its carrier's id.
    fn carrier_of(self, held: &Held) -> Option<Replica<'a>> {
        let id = ActorId(carrier(&held.header));
        if held.leaving.is_none() { self.store.view(id) } else { self.store.drawn(id) }
    }

    fn in_world(self, mut actor: Replica<'a>, tick: Option<f64>, transfers: u8) -> Option<DVec3> {
        let mut sum = DVec3::ZERO;
        // Removed actors that are still drawn may carry each other.
        for _ in 0..=self.store.places.count() {
            if let Some(in_world) = self.before_transfer(actor, tick, transfers) {
                return Some(sum + in_world);
            }
            sum += self.offset(actor, self.moment(actor, tick));
            let Some(held) = actor.held.filter(|held| carrier(&held.header) != 0) else { return Some(sum) };
            actor = self.carrier_of(held)?;
        }
        None
    }

    fn offset(self, actor: Replica<'a>, moment: Option<(&'a Held, f64)>) -> DVec3 {
        let Some(layout) = Layout::of(actor) else { return DVec3::ZERO };
        layout.read(match moment {
            Some((held, at)) => {
                self.span(held, actor.horizon, layout.words.clone(), held.known_since(layout.field), at)
            }
            None => Span::still(&actor.state.words[layout.words.clone()]),
        })
    }

    /// Its place in the world, if it is sampled from before its last transfer and the former carrier is still known.
    ///
    /// When it passes to something that is drawn later, it waits at that spot for the difference, and never goes back.
    fn before_transfer(self, actor: Replica<'a>, tick: Option<f64>, transfers: u8) -> Option<DVec3> {
        let transfer = actor.held?.transfer.as_ref()?;
        let (held, own_tick) = self.moment(actor, tick)?;
        let tick_of =
            |carrier: Option<Replica<'a>>| carrier.and_then(|it| self.moment(it, tick)).map_or(own_tick, |it| it.1);
        let (latest, arrived) = (own_tick.min(tick_of(self.carrier_of(held))), transfer.tick as f64);
        let (layout, transfers) = (Layout::of(actor).filter(|_| latest < arrived)?, transfers.checked_sub(1)?);
        let mut earlier = held.history.of_field(layout.words.clone(), &held.state.words);
        let last = earlier.find(|state| state.0 < transfer.tick)?.0 as f64;

        let offset = |since, at| layout.read(self.span(held, actor.horizon, layout.words.clone(), since, at));
        let left = own_tick.min(last);
        let mut from = offset(transfer.former_since, left);
        if transfer.former != 0 {
            let former = self.store.drawn(ActorId(transfer.former))?;
            let its_tick = tick_of(Some(former));
            if its_tick > own_tick {
                return Some(from + self.in_world(former, Some(its_tick.min(arrived)), transfers)?);
            }
            from += self.in_world(former, Some(left), transfers)?;
        }
        if latest <= last || transfer.is_teleport {
            return Some(from);
        }
        let to = offset(transfer.tick, arrived) + self.carrier_in_world(held, Some(arrived), transfers)?;
        Some(from.lerp(to, (latest - last) / (arrived - last)))
    }
}
