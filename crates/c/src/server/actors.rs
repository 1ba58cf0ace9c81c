//! Spawning, writing and reading actors, many at a time.

use std::ffi::c_void;

use repgraph::Actor;

use super::{ServerObject, with_server};
use crate::access::Source;
use crate::handles::{Handle, Object};
use crate::layout::Layout;
use crate::pointers::{Column, list};
use crate::schema::class_filter;
use crate::status::{Result, Status};

impl ServerObject {
    unsafe fn spawn(&mut self, layout: &Layout, structs: Column) -> Result {
        self.actors.clear();
        let spawn = |place| self.engine.spawn(layout.to_actor(place)?).map_err(Into::into);
        let spawned =
            structs.places().map(spawn).try_for_each(|actor: Result<Actor>| actor.map(|it| self.actors.push(it)));
        if spawned.is_err() {
            self.actors.drain(..).try_for_each(|actor| self.engine.despawn(actor))?;
        }
        spawned
    }
}

/// Spawns an actor from each struct, and writes its id. If one fails, none is left.
///
/// What the layout lacks is zero, or as near to that as its range allows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_spawn(
    server: Handle,
    layout: Handle,
    actors: *mut u64,
    actor_stride: usize,
    structs: *const c_void,
    stride: usize,
    count: usize,
) -> Status {
    with_server(server, |it| {
        let ids = Column::of(actors, actor_stride, count, "actors")?;
        Layout::with(layout, |layout| {
            it.spawn(layout, layout.structs(it.engine.world().schema(), structs, stride, count)?)
        })?;
        for (&actor, place) in it.actors.iter().zip(ids.places()) {
            place.cast::<u64>().write_unaligned(it.engine.id(actor)?.0);
        }
        Ok(())
    })
}

/// Writes each struct to its actor. Only what differs is sent.
///
/// It goes a property at a time, so a value that is out of its range leaves those before it written, for all the actors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_write(
    server: Handle,
    layout: Handle,
    actors: *const u64,
    actor_stride: usize,
    structs: *const c_void,
    stride: usize,
    count: usize,
) -> Status {
    with_server(server, |it| {
        Layout::with(layout, |layout| {
            let structs = layout.structs(it.engine.world().schema(), structs, stride, count)?;
            layout.gather(it.engine.world(), Column::of(actors, actor_stride, count, "actors")?)?;
            layout.write(&mut it.engine, &layout.gathered()[..count], structs)
        })
    })
}

/// Reads each actor into its struct, as clients get it. What slices point to lasts until this server's next read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_read(
    server: Handle,
    layout: Handle,
    actors: *const u64,
    actor_stride: usize,
    structs: *mut c_void,
    stride: usize,
    count: usize,
) -> Status {
    with_server(server, |it| {
        Layout::with(layout, |layout| {
            let structs = layout.structs(it.engine.world().schema(), structs, stride, count)?;
            layout.gather(it.engine.world(), Column::of(actors, actor_stride, count, "actors")?)?;
            it.lent_by_read.clear();
            for (&actor, place) in layout.gathered().iter().zip(structs.places()) {
                layout.read(Source::Server(it.engine.world(), actor), place, &mut it.lent_by_read);
            }
            Ok(())
        })
    })
}

/// Destroys actors of any classes. If one is not alive, none is destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_despawn(
    server: Handle,
    actors: *const u64,
    actor_stride: usize,
    count: usize,
) -> Status {
    with_server(server, |it| {
        it.actors.clear();
        for id in Column::of(actors, actor_stride, count, "actors")?.values() {
            it.actors.push(it.actor(id)?);
        }
        // Only an actor that is listed twice can fail now.
        it.actors.iter().for_each(|&actor| _ = it.engine.despawn(actor));
        Ok(())
    })
}

/// Ends an actor, and leaves it with its last state to each client that holds it.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_tear_off(server: Handle, actor: u64) -> Status {
    with_server(server, |it| it.actor(actor).and_then(|actor| Ok(it.engine.tear_off(actor)?)))
}

/// Lists the actors of a class, or with -1 all of them. `count` gets how many there are, even if `capacity` is too small.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_actors(
    server: Handle,
    class_index: i32,
    actors: *mut u64,
    capacity: usize,
    count: *mut usize,
) -> Status {
    with_server(server, |it| {
        let world = it.engine.world();
        let is_wanted = class_filter(world.schema(), class_index)?;
        let wanted = world.actors().filter(|&actor| world.class(actor).is_some_and(&is_wanted));
        list(wanted.filter_map(|actor| Some(world.id(actor).ok()?.0)), actors, capacity, count)
    })
}
