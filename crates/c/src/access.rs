//! One property between C's memory and the engine. Any can go as a `DynValue`.

use repgraph::__private::Type;
#[cfg(not(target_family = "wasm"))]
use repgraph::{Actor, Server, World};
use repgraph::{ActorId, Change, Class, Client, DynActor, DynValue, Property, Replica, Value};

#[cfg(not(target_family = "wasm"))]
use crate::pointers::Column;
use crate::status::Result;
use crate::value::{Lent, size_of_type, store};

/// Where an actor's values are read from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Newest(Replica<'a>),
    Sampled(&'a Client, ActorId),
    /// As it was before a change.
    Before(Replica<'a>, &'a Change),
    #[cfg(not(target_family = "wasm"))]
    Server(&'a World, Actor),
}

impl Source<'_> {
    pub(crate) fn get<T: Value>(self, property: Property<DynActor, T>) -> Option<T> {
        match self {
            Self::Newest(actor) => actor.get(property),
            Self::Sampled(client, id) => client.sample(id, property),
            Self::Before(actor, change) => change.old(property).or_else(|| actor.get(property)),
            #[cfg(not(target_family = "wasm"))]
            Self::Server(world, actor) => world.get(actor, property).ok(),
        }
    }

    /// `bit` is the component's among its class's members.
    pub(crate) fn has_component(self, name: &str, bit: usize) -> bool {
        let (whole, is_toggled): (Option<DynActor>, _) = match self {
            Self::Newest(actor) => (actor.read(), false),
            Self::Sampled(client, id) => (client.actor(id).and_then(|actor| actor.read()), false),
            Self::Before(actor, change) => (actor.read(), change.changed_members() >> bit & 1 != 0),
            #[cfg(not(target_family = "wasm"))]
            Self::Server(world, actor) => (world.read(actor).ok(), false),
        };
        whole.is_some_and(|whole| whole.has_component(name)) != is_toggled
    }
}

pub(crate) trait Access: Send {
    /// Writes zeros if its component is absent.
    unsafe fn read(&self, source: Source, place: *mut u8, lent: &mut Lent);

    /// With `if_there`, it leaves alone a component that is absent.
    #[cfg(not(target_family = "wasm"))]
    unsafe fn set(&self, actor: &mut DynActor, place: *mut u8, if_there: bool) -> Result;

    #[cfg(not(target_family = "wasm"))]
    unsafe fn write(&self, server: &mut Server, actors: &[Actor], values: Column, if_there: bool) -> Result;
}

pub(crate) fn access(class: &Class, index: usize, of: &Type) -> Result<Box<dyn Access>> {
    // A browser reads few actors whole, and would download the code for each plain type.
    #[cfg(not(target_family = "wasm"))]
    if let Some(make) = crate::plain::maker_for(of) {
        return make(class, index);
    }
    Ok(Box::new(Nested { property: class.property_at(index)?, of: of.clone() }))
}

struct Nested {
    property: Property<DynActor, DynValue>,
    of: Type,
}

impl Access for Nested {
    unsafe fn read(&self, source: Source, place: *mut u8, lent: &mut Lent) {
        place.write_bytes(0, size_of_type(&self.of));
        if let Some(value) = source.get(self.property) {
            store(&value, &self.of, place, lent);
        }
    }

    #[cfg(not(target_family = "wasm"))]
    unsafe fn set(&self, actor: &mut DynActor, place: *mut u8, if_there: bool) -> Result {
        if !if_there || actor.get(self.property).is_some() {
            actor.set(self.property, crate::value::load(&self.of, place)?)?;
        }
        Ok(())
    }

    #[cfg(not(target_family = "wasm"))]
    unsafe fn write(&self, server: &mut Server, actors: &[Actor], values: Column, if_there: bool) -> Result {
        let is_there = |(actor, _): &(&Actor, _)| !if_there || server.get(**actor, self.property).is_ok();
        let load = |(&actor, place)| Ok((actor, crate::value::load(&self.of, place)?));
        let writes = actors.iter().zip(values.places()).filter(is_there).map(load).collect::<Result<Vec<_>>>()?;
        Ok(server.set_many(self.property, writes)?)
    }
}
