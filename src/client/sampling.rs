//! An actor's properties between its states, for drawing.

use std::ops::Range;

use glam::DVec3;

use super::Client;
use super::blend::{blend, unquantized};
use super::clock::{Clock, ServerClock};
use super::held::Held;
use super::store::Store;
use super::view::Replica;
use crate::ids::{ActorId, Time};
use crate::schema::class::Storage;
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::value::Value;
use crate::wire::bunch::RemoveReason;

/// # Smoothing
impl Client {
    /// Moves render time on to `now`, for [`sample`](Self::sample), and the [`input_tick`](Self::input_tick) with it.
    /// Call it once a frame, after giving it that frame's datagrams.
    ///
    /// Returns its estimate of the server's clock, once datagrams have been coming for a quarter of a second. Until
    /// then render time follows the newest tick. It never runs backwards, and jumps only after a silence of 2.6 s.
    pub fn advance_clock(&mut self, now: Time) -> Option<ServerClock> {
        let server = self.store.clock.advance(now)?;
        self.advance_input_clock(server, now);
        Some(server)
    }

    /// The server tick, with its fraction, at which every actor that is sent at the full rate is drawn.
    pub fn view_tick(&self) -> f64 {
        (self.store.clock.render_tick - 1.0).max(0.0)
    }

    /// The tick that one actor is drawn at: the [`view_tick`](Self::view_tick), or earlier if it is sent more seldom.
    pub fn render_tick(&self, id: ActorId) -> Option<f64> {
        Some(
            self.store
                .drawn(id)?
                .held
                .map_or(self.view_tick(), |held| held.pace.render_tick(&self.store.clock).max(0.0)),
        )
    }

    /// One property of an actor, as it was at the actor's [`render_tick`](Self::render_tick).
    ///
    /// Floats and their vectors are interpolated, and angles and rotations turn by the short way. Integers, bools,
    /// references and enums without fields change when render time reaches their update. Other types have no
    /// history, and give their newest value, as everything does until [`advance_clock`](Self::advance_clock) is called.
    pub fn sample<C: Replicate, T: Value>(&self, id: ActorId, property: Property<C, T>) -> Option<T> {
        self.sampler().value(self.store.drawn(id)?, property, None)
    }

    /// As [`sample`](Self::sample), at any tick. Before the oldest state that the client has, it gives that state.
    pub fn sample_at<C: Replicate, T: Value>(&self, id: ActorId, property: Property<C, T>, tick: f64) -> Option<T> {
        self.sampler().value(self.store.drawn(id)?, property, Some(tick))
    }

    /// Where to draw an actor in the world: its position, plus those of the actors that it is attached to.
    ///
    /// `None` if the client lacks it, or if it has no position and is attached to nothing.
    pub fn sample_position(&self, id: ActorId) -> Option<DVec3> {
        self.sampler().position(id, None)
    }

    /// As [`sample_position`](Self::sample_position), at any tick.
    pub fn sample_position_at(&self, id: ActorId, tick: f64) -> Option<DVec3> {
        self.sampler().position(id, Some(tick))
    }

    /// The ticks that an actor which moves in every tick is drawn from, if the view has a tick missing beside it.
    pub(super) fn view_states(&self) -> Option<[u64; 2]> {
        let (Sampler { clock, reach, .. }, view) = (self.sampler(), self.view_tick());
        let last = clock.arrived().find(|&tick| tick as f64 <= view)?;
        let is_lost = clock.may_have_missed(last, last + 1);
        match clock.arrived().take_while(|&tick| tick > last).last() {
            Some(next) => is_lost.then_some([last, next]),
            None if is_lost && view - last as f64 <= reach => Some([clock.arrived().nth(1)?, last]),
            None => Some([last; 2]),
        }
    }

    fn sampler(&self) -> Sampler<'_> {
        let clock = &self.store.clock;
        Sampler { store: &self.store, clock, reach: clock.ticks_in(self.config.max_extrapolation.as_secs_f64()) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sampler<'a> {
    pub(super) store: &'a Store,
    clock: &'a Clock,
    /// The most ticks to extrapolate.
    reach: f64,
}

/// A field's words in two states, and how far a tick is from one to the other. Past one, it extrapolates.
pub(super) struct Span<'a> {
    pub(super) from: &'a [u32],
    pub(super) to: &'a [u32],
    pub(super) fraction: f64,
}

impl<'a> Span<'a> {
    pub(super) fn still(words: &'a [u32]) -> Self {
        Self { from: words, to: words, fraction: 0.0 }
    }

    fn between(from: (u64, &'a [u32]), to: (u64, &'a [u32]), at: f64) -> Self {
        Self { from: from.1, to: to.1, fraction: (at - from.0 as f64) / (to.0 - from.0) as f64 }
    }
}

impl<'a> Sampler<'a> {
    fn value<C: Replicate, T: Value>(self, actor: Replica, property: Property<C, T>, tick: Option<f64>) -> Option<T> {
        let index = actor.class().locate(property, actor.state.absent)?;
        let field = &actor.class().fields[index];
        let (Some((held, at)), Storage::Inline(words)) = (self.moment(actor, tick), &field.storage) else {
            return Some(actor.state.value(index));
        };
        if held.hidden() >> index & 1 != 0 {
            return Some(actor.state.value(index));
        } else if actor.class().position == Some(index)
            && let Some((offset, axes)) = self.offset_before_transfer(actor, tick)
        {
            return Some(unquantized(offset.to_array().into_iter().take(axes)));
        }
        let Span { from, to, fraction } = self.span(held, actor.horizon, words.clone(), held.known_since(index), at);
        Some(blend(&field.kind, from, to, fraction))
    }

    /// The tick to sample an actor at, which is its own unless one is given. `None` if only its newest state counts.
    pub(super) fn moment(self, actor: Replica<'a>, tick: Option<f64>) -> Option<(&'a Held, f64)> {
        let held = actor.held?;
        Some((held, tick.or_else(|| (self.clock.render_tick > 0.0).then(|| held.pace.render_tick(self.clock)))?))
    }

    /// The states from before the tick `since` do not count.
    pub(super) fn span(self, held: &'a Held, horizon: u64, words: Range<usize>, since: u64, at: f64) -> Span<'a> {
        let mut earlier = held.history.of_field(words.clone(), &held.state.words);
        let mut to = (held.tick, &held.state.words[words]);
        if at >= held.tick as f64 {
            let beyond = if held.tick > since { self.guessed_ticks(held, horizon, at) } else { 0.0 };
            if let Some(from) = earlier.next().filter(|_| beyond > 0.0) {
                return Span::between(from, to, held.tick as f64 + beyond);
            }
        } else {
            for from in earlier {
                if to.0 <= since {
                    break;
                } else if from.0 as f64 <= at {
                    return Span::between(from, to, at);
                }
                to = from;
            }
        }
        Span::still(to.1)
    }

    /// For how many ticks past its newest state an actor is taken to have gone on.
    fn guessed_ticks(self, held: &Held, horizon: u64, at: f64) -> f64 {
        let (overdue, next) = (at - held.tick as f64, held.tick + held.pace.period());
        match held.leaving {
            _ if !held.pace.is_under_way => 0.0,
            // A slow actor dies between two updates, and its last stretch is never sent.
            Some((RemoveReason::Destroyed, died)) if held.pace.period() > 1 && (held.tick..=next).contains(&died) => {
                overdue.min((died - held.tick) as f64).min(self.reach)
            }
            _ if held.confirmed(horizon) == held.tick && self.clock.may_have_missed(held.tick, next) => {
                // The actor goes on, waits and comes back, each for as long, so that a wrong guess does not last.
                let overdue = overdue + self.clock.waited();
                overdue.min(3.0 * self.reach - overdue).clamp(0.0, self.reach)
            }
            _ => 0.0,
        }
    }
}
