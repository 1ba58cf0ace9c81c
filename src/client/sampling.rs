//! An actor's properties between its states, for drawing.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use glam::Quat;

use super::Client;
use super::clock::{Clock, ServerClock};
use super::held::Held;
use crate::ids::{ActorId, Time};
use crate::schema::class::Storage;
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::kind::{Kind, Shape};
use crate::schema::number::{Meaning, Number};
use crate::schema::value::Value;

/// # Smoothing
impl Client {
    /// Moves render time on to `now`, for [`sample`](Self::sample). Call it once a frame, after giving it that
    /// frame's datagrams.
    ///
    /// Returns its estimate of the server's clock, once datagrams have been coming for a quarter of a second. Until
    /// then render time follows the newest tick. From then on it neither jumps nor runs backwards.
    pub fn advance_clock(&mut self, now: Time) -> Option<ServerClock> {
        self.store.clock.advance(now)
    }

    /// One property of an actor, as it was at the actor's [`render_tick`](Self::render_tick).
    ///
    /// Floats and their vectors are interpolated, and angles and rotations turn by the short way. Integers, bools,
    /// references and enums without fields change when render time reaches their update. Other types have no
    /// history, and give their newest value, as everything does until [`advance_clock`](Self::advance_clock) is called.
    pub fn sample<C: Replicate, T: Value>(&self, id: ActorId, property: Property<C, T>) -> Option<T> {
        let (actor, clock) = (self.actor(id)?, &self.store.clock);
        let index = actor.class().locate(property, actor.state.absent)?;
        let field = &actor.class().fields[index];
        match (actor.held, &field.storage) {
            (Some(held), Storage::Inline(range)) if clock.render_tick > 0.0 && held.hidden() >> index & 1 == 0 => {
                let reach = clock.ticks_in(self.config.max_extrapolation.as_secs_f64());
                let Span { from, to, fraction } = held.span(index, range.clone(), clock, actor.horizon, reach);
                Some(blend(&field.kind, from, to, fraction))
            }
            _ => Some(actor.state.value(index)),
        }
    }

    /// The server tick, with its fraction, that an actor is drawn at. Send it with a shot, for the server to rewind to.
    ///
    /// The tick trails the server's clock by the link's jitter and by the time between this actor's updates.
    pub fn render_tick(&self, id: ActorId) -> Option<f64> {
        let (actor, clock) = (self.actor(id)?, &self.store.clock);
        Some(actor.held.map_or_else(Default::default, |held| held.pace.clone()).render_tick(clock).max(0.0))
    }
}

/// A field's words in two states, and how far render time is from one to the other. Past one, it extrapolates.
struct Span<'a> {
    from: &'a [u32],
    to: &'a [u32],
    fraction: f64,
}

impl Held {
    /// `reach` is the most ticks to extrapolate.
    fn span(&self, field: usize, words: Range<usize>, clock: &Clock, horizon: u64, reach: f64) -> Span<'_> {
        let since = if self.restarted >> field & 1 != 0 { self.continuous_since } else { 0 };
        let mut earlier = self.history.of_field(words.clone(), &self.state.words);
        let (mut at, mut to) = (self.pace.render_tick(clock), (self.tick, &self.state.words[words]));
        let span = |from: (u64, _), to: (u64, _), at: f64| Span {
            from: from.1,
            to: to.1,
            fraction: (at - from.0 as f64) / (to.0 - from.0) as f64,
        };
        if at >= self.tick as f64 {
            let is_missing_an_update = self.pace.is_under_way
                && self.tick > since
                && self.confirmed(horizon) == self.tick
                && clock.may_have_missed(self.tick, self.tick + self.pace.period());
            if let Some(from) = earlier.next().filter(|_| is_missing_an_update) {
                // The actor goes on, waits and comes back, each for as long, so that a wrong guess does not last.
                let overdue = at - self.tick as f64;
                at = self.tick as f64 + overdue.min(3.0 * reach - overdue).clamp(0.0, reach);
                return span(from, to, at);
            }
        } else {
            for from in earlier {
                if to.0 <= since {
                    break;
                } else if from.0 as f64 <= at {
                    return span(from, to, at);
                }
                to = from;
            }
        }
        Span { from: to.1, to: to.1, fraction: 0.0 }
    }
}

/// A blend lies between the steps of the property's precision, so it is read as if it had been sent unquantized.
fn blend<'a, T: Value>(kind: &Kind, mut from: &'a [u32], mut to: &'a [u32], fraction: f64) -> T {
    match &kind.0 {
        _ if from == to => T::read_words(kind, &mut to),
        Shape::Number(number) | Shape::Vector(number, _)
            if matches!(number.meaning, Meaning::Float | Meaning::Fixed { .. } | Meaning::Angle) =>
        {
            let (axes, mut words) = (from.len() / number.words(), [0; 8]);
            for axis in words.chunks_exact_mut(2).take(axes) {
                let [from, to] = [&mut from, &mut to].map(|words| number.float_of(number.take(words)));
                let bits = blend_floats(number.meaning, from, to, fraction).to_bits();
                axis.copy_from_slice(&[bits as u32, (bits >> 32) as u32]);
            }
            let exact = Number::float(64);
            T::read_words(
                &Kind(if axes == 1 { Shape::Number(exact) } else { Shape::Vector(exact, axes) }),
                &mut &words[..],
            )
        }
        Shape::Rotation(_) => {
            let turned = Quat::read_words(kind, &mut from).slerp(Quat::read_words(kind, &mut to), fraction as f32);
            let parts = turned.normalize().to_array();
            let largest = (0..4).max_by(|&a, &b| parts[a].abs().total_cmp(&parts[b].abs())).unwrap_or(3);
            let other =
                |place: usize| (parts[place + usize::from(place >= largest)] * parts[largest].signum()).to_bits();
            T::read_words(
                &Kind(Shape::Rotation(Number::float(32))),
                &mut &[largest as u32, other(0), other(1), other(2)][..],
            )
        }
        _ => T::read_words(kind, if fraction < 1.0 { &mut from } else { &mut to }),
    }
}

fn blend_floats(meaning: Meaning, from: f64, to: f64, fraction: f64) -> f64 {
    let straight = from + (to - from) * fraction;
    match meaning {
        Meaning::Angle => (from + ((to - from + PI).rem_euclid(TAU) - PI) * fraction).rem_euclid(TAU),
        Meaning::Fixed { min, max, .. } => straight.clamp(min, max),
        _ if straight.is_finite() => straight,
        // An unquantized float may be infinite.
        _ if fraction < 1.0 => from,
        _ => to,
    }
}
