//! Numbers and vectors, which go between C's memory and the engine in bulk, and with no allocation.

use repgraph::__private::Type;
use repgraph::{Actor, ActorRef, Class, DynActor, Property, Quat, Server, Value};

use crate::access::{Access, Source};
use crate::pointers::Column;
use crate::status::Result;
use crate::value::{Lent, reference};

type Maker = fn(&Class, usize) -> Result<Box<dyn Access>>;

pub(crate) fn maker_for(of: &Type) -> Option<Maker> {
    fn plain<T: Plain>(class: &Class, index: usize) -> Result<Box<dyn Access>> {
        Ok(Box::new(class.property_at::<T>(index)?))
    }
    Some(match of {
        Type::Bool => plain::<bool>,
        Type::Integer { bits: 8, signed: false, .. } => plain::<u8>,
        Type::Integer { bits: 8, .. } => plain::<i8>,
        Type::Integer { bits: 16, signed: false, .. } => plain::<u16>,
        Type::Integer { bits: 16, .. } => plain::<i16>,
        Type::Integer { bits: 32, signed: false, .. } => plain::<u32>,
        Type::Integer { bits: 32, .. } => plain::<i32>,
        Type::Integer { signed: false, .. } => plain::<u64>,
        Type::Integer { .. } => plain::<i64>,
        Type::Float { bits: 64, .. } => plain::<f64>,
        Type::Float { .. } | Type::Angle { .. } => plain::<f32>,
        Type::Rotation { .. } => plain::<Quat>,
        Type::Reference => plain::<ActorRef>,
        Type::Array { of, len: 2 } if matches!(**of, Type::Float { bits: 32, .. }) => plain::<[f32; 2]>,
        Type::Array { of, len: 3 } if matches!(**of, Type::Float { bits: 32, .. }) => plain::<[f32; 3]>,
        Type::Array { of, len: 2 } if matches!(**of, Type::Float { bits: 64, .. }) => plain::<[f64; 2]>,
        Type::Array { of, len: 3 } if matches!(**of, Type::Float { bits: 64, .. }) => plain::<[f64; 3]>,
        _ => return None,
    })
}

/// A value that travels between the languages as `Raw`, of which any bits are valid.
trait Plain: Value + 'static {
    type Raw: Default;

    fn from_raw(raw: Self::Raw) -> Self;
    fn into_raw(self) -> Self::Raw;
}

macro_rules! plain {
    ($($same:ty),*) => { $(plain!($same as $same: |raw| raw, |value| value);)* };
    ($value:ty as $raw:ty: $from:expr, $into:expr) => {
        impl Plain for $value {
            type Raw = $raw;

            #[inline]
            fn from_raw(raw: $raw) -> Self {
                ($from as fn($raw) -> Self)(raw)
            }

            #[inline]
            fn into_raw(self) -> $raw {
                ($into as fn(Self) -> $raw)(self)
            }
        }
    };
}

plain!(u8, i8, u16, i16, u32, i32, u64, i64, f32, f64, [f32; 2], [f32; 3], [f64; 2], [f64; 3]);
plain!(bool as u8: |raw| raw != 0, u8::from);
plain!(Quat as [f32; 4]: Quat::from_array, Quat::into);
plain!(ActorRef as u64: reference, |actor| actor.id().map_or(0, |id| id.0));

impl<T: Plain> Access for Property<DynActor, T> {
    unsafe fn read(&self, source: Source, place: *mut u8, _: &mut Lent) {
        place.cast::<T::Raw>().write_unaligned(source.get(*self).map(T::into_raw).unwrap_or_default());
    }

    unsafe fn set(&self, actor: &mut DynActor, place: *mut u8, if_there: bool) -> Result {
        if !if_there || actor.get(*self).is_some() {
            actor.set(*self, T::from_raw(place.cast::<T::Raw>().read_unaligned()))?;
        }
        Ok(())
    }

    unsafe fn write(&self, server: &mut Server, actors: &[Actor], values: Column, if_there: bool) -> Result {
        let writes = actors.iter().copied().zip(values.values().map(T::from_raw));
        if !if_there {
            return Ok(server.set_many(*self, writes)?);
        }
        for (actor, value) in writes {
            if server.get(actor, *self).is_ok() {
                server.set(actor, *self, value)?;
            }
        }
        Ok(())
    }
}
