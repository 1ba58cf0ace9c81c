//! Connections as entities: logins, what they send, their viewers, and their end.

use bevy_ecs::prelude::*;
use bevy_transform::components::Transform;
use repgraph::{ConnectionId, DisconnectReason, ServerEvent, Viewer};

use super::NetServer;
use crate::components::{Connection, Login, Pending, Refused};
use crate::events::Disconnected;
use crate::mapping::entity_of;

/// On a remote player's entity, from its login on.
#[derive(Component, Clone, Copy)]
pub(super) struct Peer(ConnectionId);

type Undecided = (With<Peer>, Without<Connection>);

pub(super) fn receive(
    world: &mut World,
    peers: &mut QueryState<(Entity, &Peer)>,
    undecided: &mut QueryState<Entity, Undecided>,
) {
    // The players of a server that was removed or replaced have left with it.
    if world.get_resource::<NetServer>().is_none_or(|server| server.is_new) {
        let is_known =
            |entity, peer: &Peer| world.get_resource::<NetServer>().is_some_and(|it| it.player(peer.0) == Some(entity));
        for (entity, _) in Vec::from_iter(
            peers.iter(world).filter(|(entity, peer)| !is_known(*entity, peer)).map(|(entity, peer)| (entity, *peer)),
        ) {
            end(world, entity, DisconnectReason::ByServer("the server stopped".into()));
        }
    }
    let Some(mut server) = world.get_resource_mut::<NetServer>() else { return };
    server.send_to_pipes();
    server.take_datagrams();
    // The game's observers run in between, and may use the server or even remove it.
    while let Some(event) = world.get_resource_mut::<NetServer>().and_then(|mut server| server.next_event()) {
        handle(world, event);
    }
    for entity in Vec::from_iter(undecided.iter(world)) {
        decide(world, entity);
    }
}

fn handle(world: &mut World, event: ServerEvent) {
    let (mut server, connection) = (world.resource_mut::<NetServer>(), event.connection());
    let (payload, called) = match event {
        ServerEvent::Login { payload, .. } => {
            let entity = world.spawn(Peer(connection)).id();
            world.resource_mut::<NetServer>().players.insert(connection, entity);
            world.entity_mut(entity).insert(Login(payload));
            return world.flush();
        }
        ServerEvent::Disconnected { reason, .. } => {
            return server
                .players
                .remove(&connection)
                .into_iter()
                .for_each(|entity| end(world, entity, reason.clone()));
        }
        ServerEvent::Released { .. } => {
            server.send_to_pipes();
            return drop(server.pipes.remove(&connection));
        }
        ServerEvent::Call { actor, payload, .. } => (payload, server.id(actor).ok().and_then(entity_of)),
        ServerEvent::Message { payload, .. } => (payload, None),
        _ => return,
    };
    let Some(player) = server.player(connection) else { return };
    let mut kinds = server.shared.protocol.events.iter();
    if let Some(trigger) = kinds.find_map(|kind| kind.on_server.decode(&payload, &server, player, called)) {
        trigger(world);
        world.flush();
    }
}

fn decide(world: &mut World, entity: Entity) {
    let Some(&Peer(connection)) = world.get(entity) else { return };
    let (refusal, is_pending) = (world.get::<Refused>(entity).cloned(), world.get::<Pending>(entity).is_some());
    let Some(mut server) = world.get_resource_mut::<NetServer>() else { return };
    // Either fails only if the connection has ended, and its event follows.
    match refusal {
        Some(Refused(reason)) => _ = server.refuse(connection, reason),
        None if !is_pending && server.accept(connection).is_ok() => {
            world.entity_mut(entity).insert(Connection(Some(connection)));
            world.flush();
        }
        None => {}
    }
}

fn end(world: &mut World, entity: Entity, reason: DisconnectReason) {
    world.trigger(Disconnected { connection: Some(entity), reason });
    world.flush();
    world.try_despawn(entity).ok();
}

pub(super) fn note_despawn(removed: On<Remove, Peer>, server: Option<ResMut<NetServer>>, peers: Query<&Peer>) {
    if let Some((mut server, &Peer(connection))) = server.zip(peers.get(removed.entity).ok())
        && server.player(connection) == Some(removed.entity)
    {
        server.players.remove(&connection);
        // After the events that the game sent it before.
        server.defer(None, move |server| server.disconnect(connection, "you were disconnected"));
    }
}

pub(super) fn note_kick(
    added: On<Add, Refused>,
    server: Option<ResMut<NetServer>>,
    all: Query<(&Connection, &Refused)>,
) {
    if let Some((mut server, (&Connection(Some(connection)), Refused(reason)))) = server.zip(all.get(added.entity).ok())
    {
        let reason = reason.clone();
        server.defer(None, move |server| server.disconnect(connection, reason));
    }
}

pub(super) fn note_lost_viewer(removed: On<Remove, Transform>, server: Option<ResMut<NetServer>>, peers: Query<&Peer>) {
    if let Some((mut server, peer)) = server.zip(peers.get(removed.entity).ok()) {
        server.unaimed.push(peer.0);
    }
}

type Aimed = Or<(Changed<Transform>, Added<Connection>)>;

pub(super) fn aim_viewers(mut server: ResMut<NetServer>, viewers: Query<(Entity, &Connection, &Transform), Aimed>) {
    let server = &mut *server;
    for connection in std::mem::take(&mut server.unaimed) {
        let pawn = server.viewers(connection).ok().and_then(|viewers| viewers[0].target());
        server.set_viewers(connection, &[pawn.map(Viewer::following).unwrap_or_default()]).ok();
    }
    for (entity, connection, transform) in &viewers {
        let (eye, forward) =
            (transform.translation.to_array(), (transform.rotation * bevy_math::Vec3::NEG_Z).to_array());
        match connection.0.map(|connection| server.move_viewer(connection, eye, forward)) {
            None | Some(Ok(()) | Err(repgraph::Error::StaleConnection(_))) => {}
            Some(failed) => server.check(entity, failed),
        }
    }
}
