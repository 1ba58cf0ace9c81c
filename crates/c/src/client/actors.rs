//! Reading a client's actors, many at a time.

use std::ffi::c_void;

use repgraph::{ActorId, Client, ClientEvent, Error, Replica, Role};

use super::{ClientObject, with_client};
use crate::access::Source;
use crate::handles::{Handle, Object};
use crate::layout::Layout;
use crate::pointers::{Column, Growing, list};
use crate::status::{Result, Status, guard};

/// What a client knows of an actor, besides its properties.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ActorInfo {
    /// `sizeof(RepgraphActorInfo)`
    pub struct_size: u32,
    /// The number of its class.
    pub class_index: u32,
    /// The actor that owns it, or zero.
    pub owner: u64,
    /// The actor that it is attached to or depends on, or zero.
    pub parent: u64,
    /// This client owns it, and so may call on it.
    pub is_owned: bool,
    /// It is this client's pawn.
    pub is_possessed: bool,
    /// It sleeps.
    pub is_dormant: bool,
}

// SAFETY: it begins with its size, and has only numbers and flags.
unsafe impl Growing for ActorInfo {
    const NAME: &str = "info";
}

fn find<'a>(client: &'a Client, event: &'a Option<ClientEvent>, id: u64) -> Result<Replica<'a>> {
    match event {
        Some(ClientEvent::Removed(notice, _, remains)) if notice.id.0 == id => Ok(remains.replica()),
        _ => Ok(client.actor(ActorId(id)).ok_or(Error::UnknownActor(ActorId(id)))?),
    }
}

/// Nothing is written unless every actor can be read.
unsafe fn read(
    [client, layout]: [Handle; 2],
    (actors, actor_stride): (*const u64, usize),
    (structs, stride): (*mut c_void, usize),
    count: usize,
    is_sampled: bool,
) -> Result {
    let ids = Column::of(actors, actor_stride, count, "actors")?;
    ClientObject::with(client, |ClientObject { engine, event, lent_by_read, .. }| {
        Layout::with(layout, |layout| {
            let structs = layout.structs(engine.schema(), structs, stride, count)?;
            ids.values().try_for_each(|id| layout.check_class(id, find(engine, event, id)?.class()))?;
            lent_by_read.clear();
            for (id, place) in ids.values().zip(structs.places()) {
                let has_left = matches!(event, Some(ClientEvent::Removed(notice, ..)) if notice.id.0 == id);
                let source = match is_sampled && !has_left {
                    true => Source::Sampled(engine, ActorId(id)),
                    false => Source::Newest(find(engine, event, id)?),
                };
                layout.read(source, place, lent_by_read);
            }
            Ok(())
        })
    })
}

/// Lists the actors of a class that it holds, or with -1 all of them. `count` gets how many there are, even if
/// `capacity` is too small.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_actors(
    client: Handle,
    class_index: i32,
    actors: *mut u64,
    capacity: usize,
    count: *mut usize,
) -> Status {
    with_client(client, |engine| {
        let is_wanted = crate::schema::class_filter(engine.schema(), class_index)?;
        list(engine.actors().filter(|it| is_wanted(it.class())).map(|it| it.id().0), actors, capacity, count)
    })
}

/// Reads the newest state of each actor into its struct. What slices point to lasts until this client's next read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_read(
    client: Handle,
    layout: Handle,
    actors: *const u64,
    actor_stride: usize,
    structs: *mut c_void,
    stride: usize,
    count: usize,
) -> Status {
    guard(|| read([client, layout], (actors, actor_stride), (structs, stride), count, false))
}

/// As `repgraph_client_read`, but smoothed for drawing: between two states, a little in the past.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_sample(
    client: Handle,
    layout: Handle,
    actors: *const u64,
    actor_stride: usize,
    structs: *mut c_void,
    stride: usize,
    count: usize,
) -> Status {
    guard(|| read([client, layout], (actors, actor_stride), (structs, stride), count, true))
}

/// While the last event is a change, reads its actor with the changed properties as they were before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_read_old(client: Handle, layout: Handle, one_struct: *mut c_void) -> Status {
    guard(|| {
        ClientObject::with(client, |ClientObject { engine, event, lent_by_read, .. }| {
            let Some(ClientEvent::Changed(notice, change)) = &*event else {
                return Err(Status::Invalid.because("the last event that was polled is not a change"));
            };
            let actor = find(engine, event, notice.id.0)?;
            Layout::with(layout, |layout| {
                layout.structs(engine.schema(), one_struct, 0, 1)?;
                layout.check_class(notice.id.0, actor.class())?;
                lent_by_read.clear();
                layout.read(Source::Before(actor, change), one_struct.cast(), lent_by_read);
                Ok(())
            })
        })
    })
}

/// Where to draw each actor, of any class, as three doubles: its sampled position plus those of what carries it. They
/// are NaN for one that has no position, or that the client does not hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_sample_positions(
    client: Handle,
    actors: *const u64,
    actor_stride: usize,
    positions: *mut f64,
    stride: usize,
    count: usize,
) -> Status {
    with_client(client, |engine| {
        let places = Column::of(positions.cast::<[f64; 3]>(), stride, count, "positions")?.places();
        for (id, place) in Column::of(actors, actor_stride, count, "actors")?.values().zip(places) {
            let position = engine.sample_position(ActorId(id)).map_or([f64::NAN; 3], |at| at.to_array());
            place.cast::<[f64; 3]>().write_unaligned(position);
        }
        Ok(())
    })
}

/// Says whose an actor is, and what carries it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_client_actor_info(client: Handle, actor: u64, info: *mut ActorInfo) -> Status {
    guard(|| {
        ClientObject::with(client, |client| {
            let actor = find(&client.engine, &client.event, actor)?;
            ActorInfo::filler(info)?(ActorInfo {
                struct_size: 0,
                class_index: actor.class().id().index() as u32,
                owner: actor.owner().map_or(0, |id| id.0),
                parent: actor.parent().map_or(0, |id| id.0),
                is_owned: actor.is_owned(),
                is_possessed: actor.role() == Role::Autonomous,
                is_dormant: actor.is_dormant(),
            });
            Ok(())
        })
    })
}

/// Keeps a number of the game's own on an actor, such as its entity. It comes back in each event about that actor.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_client_set_user_data(client: Handle, actor: u64, user_data: u64) -> Status {
    with_client(client, |engine| Ok(engine.set_user_data(ActorId(actor), user_data)?))
}
