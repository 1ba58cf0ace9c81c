//! Whose an actor is, who sees it, and when.

use repgraph::{Actor, GroupId, LevelId, Server, SpaceId};

use super::connections::connection_of;
use super::with_server;
use crate::handles::Handle;
use crate::pointers::Column;
use crate::status::Status;

/// Whether an actor sleeps. One that does costs nothing until it is written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Dormancy {
    /// It does not.
    Awake = 1,
    /// It sleeps on every connection.
    All,
    /// It sleeps where `repgraph_server_set_dormant_for` says.
    Partial,
}

fn with_actor(server: Handle, actor: u64, work: impl FnOnce(&mut Server, Actor) -> repgraph::Result<()>) -> Status {
    with_server(server, |it| {
        let actor = it.actor(actor)?;
        Ok(work(&mut it.engine, actor)?)
    })
}

/// Gives an actor to a connection, or with zero to nobody.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_owner(server: Handle, actor: u64, connection: u64) -> Status {
    with_actor(server, actor, |engine, actor| match connection {
        0 => engine.clear_owner(actor),
        _ => engine.set_owner(actor, connection_of(connection)),
    })
}

/// Makes an actor a connection's pawn. It owns it, and its viewer follows it unless that is moved.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_possess(server: Handle, connection: u64, actor: u64) -> Status {
    with_actor(server, actor, |engine, actor| engine.possess(connection_of(connection), actor))
}

/// Attaches an actor to a parent, or with zero to none. It is relevant where that is, and its position is an offset.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_attach(server: Handle, actor: u64, parent: u64) -> Status {
    with_server(server, |it| {
        let (actor, parent) = (it.actor(actor)?, (parent != 0).then(|| it.actor(parent)).transpose()?);
        Ok(match parent {
            Some(parent) => it.engine.attach(actor, parent),
            None => it.engine.detach(actor),
        }?)
    })
}

/// Moves each connection's viewer. Positions and directions are three floats each, and `directions` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_move_viewers(
    server: Handle,
    connections: *const u64,
    connection_stride: usize,
    positions: *const f32,
    position_stride: usize,
    directions: *const f32,
    direction_stride: usize,
    count: usize,
) -> Status {
    with_server(server, |it| {
        let vectors =
            |first: *const f32, stride, count, name| Column::of(first.cast::<[f32; 3]>(), stride, count, name);
        let given = if directions.is_null() { 0 } else { count };
        let mut directions = vectors(directions, direction_stride, given, "directions")?.values::<[f32; 3]>();
        let positions = vectors(positions, position_stride, count, "positions")?.values::<[f32; 3]>();
        for (connection, position) in
            Column::of(connections, connection_stride, count, "connections")?.values().zip(positions)
        {
            it.engine.move_viewer(connection_of(connection), position, directions.next().unwrap_or_default())?;
        }
        Ok(())
    })
}

/// Tells clients not to smooth this tick's move of an actor.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_mark_teleport(server: Handle, actor: u64) -> Status {
    with_actor(server, actor, |engine, actor| engine.mark_teleport(actor))
}

/// Sets how far away an actor is relevant.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_cull_distance(server: Handle, actor: u64, distance: f32) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_cull_distance(actor, distance))
}

/// Sets whether an actor is relevant to everyone.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_always_relevant(server: Handle, actor: u64, is_always: bool) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_always_relevant(actor, is_always))
}

/// Hides an actor from those who would see it only by distance.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_hidden(server: Handle, actor: u64, is_hidden: bool) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_hidden(actor, is_hidden))
}

/// Moves an actor to another space, such as a dungeon. The viewer that follows it goes along.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_space(server: Handle, actor: u64, space: u32) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_space(actor, SpaceId(space)))
}

/// Puts an actor in a streaming level, or with -1 in none.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_level(server: Handle, actor: u64, level: i64) -> Status {
    with_server(server, |it| {
        let wrong = |_| Status::Invalid.because(format!("there is no level {level}"));
        let level = (level != -1).then(|| u32::try_from(level).map(LevelId)).transpose().map_err(wrong)?;
        let actor = it.actor(actor)?;
        Ok(it.engine.set_level(actor, level)?)
    })
}

/// Puts an actor in a group or takes it out. It is relevant to the group's subscribers at any distance.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_in_group(server: Handle, actor: u64, group: u64, is_in: bool) -> Status {
    with_actor(server, actor, |engine, actor| match is_in {
        true => engine.add_to_group(actor, GroupId(group)),
        false => engine.remove_from_group(actor, GroupId(group)),
    })
}

/// Sets whose subscribers see an actor's properties whose condition is "group". Unless `is_set`, nobody does.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_property_group(server: Handle, actor: u64, group: u64, is_set: bool) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_property_group(actor, is_set.then_some(GroupId(group))))
}

/// Sets whether a connection subscribes to a group.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_subscribed(
    server: Handle,
    connection: u64,
    group: u64,
    is_subscribed: bool,
) -> Status {
    let change = if is_subscribed { Server::subscribe } else { Server::unsubscribe };
    with_server(server, |it| Ok(change(&mut it.engine, connection_of(connection), GroupId(group))?))
}

/// Sets whether one actor is relevant to one connection at any distance.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_listed(server: Handle, connection: u64, actor: u64, is_listed: bool) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_listed(connection_of(connection), actor, is_listed))
}

/// Keeps one actor from one connection, whatever makes it relevant: for fog of war or line of sight.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_concealed(
    server: Handle,
    connection: u64,
    actor: u64,
    is_concealed: bool,
) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_concealed(connection_of(connection), actor, is_concealed))
}

/// Sets an actor's share of a tight budget.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_priority(server: Handle, actor: u64, priority: f32) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_priority(actor, priority))
}

/// Sets an actor's most updates a second. Zero is every tick.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_frequency(server: Handle, actor: u64, hertz: f32) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_frequency(actor, (hertz != 0.0).then_some(hertz)))
}

/// Sets whether an actor sleeps. `dormancy` is a `RepgraphDormancy`.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_dormancy(server: Handle, actor: u64, dormancy: u32) -> Status {
    with_actor(server, actor, |engine, actor| {
        let modes = [
            (Dormancy::Awake, repgraph::Dormancy::Awake),
            (Dormancy::All, repgraph::Dormancy::All),
            (Dormancy::Partial, repgraph::Dormancy::Partial),
        ];
        match modes.into_iter().find(|(number, _)| *number as u32 == dormancy) {
            Some((_, mode)) => engine.set_dormancy(actor, mode),
            None => Err(repgraph::Error::Invalid(format!("{dormancy} is no RepgraphDormancy"))),
        }
    })
}

/// Sets whether an actor whose dormancy is partial sleeps on one connection.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_set_dormant_for(
    server: Handle,
    connection: u64,
    actor: u64,
    is_dormant: bool,
) -> Status {
    with_actor(server, actor, |engine, actor| engine.set_dormant_for(connection_of(connection), actor, is_dormant))
}

/// Sends what was written to a sleeping actor whose class has `manual_flush`.
#[unsafe(no_mangle)]
pub extern "C" fn repgraph_server_flush(server: Handle, actor: u64) -> Status {
    with_actor(server, actor, |engine, actor| engine.flush(actor))
}
