//! A value part of the way from one state to another.

use std::f64::consts::{PI, TAU};

use glam::Quat;

use crate::schema::kind::{Kind, Shape};
use crate::schema::number::{Meaning, Number};
use crate::schema::value::Value;

/// A blend lies between the steps of the property's precision, so it is read as if it had been sent unquantized.
pub(super) fn blend<'a, T: Value>(kind: &Kind, mut from: &'a [u32], mut to: &'a [u32], fraction: f64) -> T {
    match &kind.0 {
        _ if from == to => T::read_words(kind, &mut to),
        Shape::Number(number) | Shape::Vector(number, _)
            if matches!(number.meaning, Meaning::Float | Meaning::Fixed { .. } | Meaning::Angle) =>
        {
            let axes = from.len() / number.words();
            unquantized(std::iter::repeat_with(|| blend_next(number, &mut from, &mut to, fraction)).take(axes))
        }
        Shape::Rotation(_) => {
            let turned = Quat::read_words(kind, &mut from).slerp(Quat::read_words(kind, &mut to), fraction as f32);
            let parts = turned.normalize().to_array();
            let largest = (0..4).max_by(|&a, &b| parts[a].abs().total_cmp(&parts[b].abs())).unwrap_or(3);
            let other =
                |place: usize| (parts[place + usize::from(place >= largest)] * parts[largest].signum()).to_bits();
            T::read_words(
                &Kind::new(Shape::Rotation(Number::float(32))),
                &mut &[largest as u32, other(0), other(1), other(2)][..],
            )
        }
        _ => T::read_words(kind, if fraction < 1.0 { &mut from } else { &mut to }),
    }
}

/// A float, or a vector of up to four.
pub(super) fn unquantized<T: Value>(axes: impl Iterator<Item = f64>) -> T {
    let (mut words, mut count, exact) = ([0; 8], 0, Number::float(64));
    for (pair, bits) in words.chunks_exact_mut(2).zip(axes.map(f64::to_bits)) {
        pair.copy_from_slice(&[bits as u32, (bits >> 32) as u32]);
        count += 1;
    }
    T::read_words(
        &Kind::new(if count == 1 { Shape::Number(exact) } else { Shape::Vector(exact, count) }),
        &mut &words[..],
    )
}

/// Takes one number from each state.
pub(super) fn blend_next<'a>(number: &Number, from: &mut &'a [u32], to: &mut &'a [u32], fraction: f64) -> f64 {
    let [from, to] = [from, to].map(|words| number.float_of(number.take(words)));
    let straight = from + (to - from) * fraction;
    match number.meaning {
        Meaning::Angle => (from + ((to - from + PI).rem_euclid(TAU) - PI) * fraction).rem_euclid(TAU),
        Meaning::Fixed { min, max, .. } => straight.clamp(min, max),
        _ if straight.is_finite() => straight,
        // An unquantized float may be infinite.
        _ if fraction < 1.0 => from,
        _ => to,
    }
}
