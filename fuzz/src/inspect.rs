//! Reads everything that a game could, since a bad value may be stored quietly and panic only when it is read.

use std::hint::black_box;

use repgraph::{Change, Client, ClientEvent, ConnectionId, Payload, Replica, Server};

use crate::types::*;

pub fn read_payload(payload: &Payload) {
    black_box((payload.get::<Equip>(), payload.get::<Aim>(), payload.get::<Show>(), payload.get::<Nudge>()));
    black_box((payload.get::<Shout>(), payload.get::<Spark>(), payload.get::<File>(), payload.get::<Voice>()));
    black_box(payload.get::<Steer>());
}

fn read_actor(actor: Replica) {
    black_box((actor.read::<Hero>(), actor.read::<Chest>(), actor.read::<Door>(), actor.confirmed_tick()));
}

fn read_change(change: &Change) {
    black_box((change.elements(Containers::LIST), change.elements(Containers::MAP), change.elements(Chest::ITEMS)));
    black_box((change.elements(Containers::TABLE), change.old(Hero::POSITION), change.removed::<Containers>()));
}

/// Polls every event as a game would, and returns the counts that came.
pub fn poll_events(client: &mut Client) -> Vec<u32> {
    let mut counts = Vec::new();
    while let Some(event) = client.poll_event() {
        event.notice().and_then(|notice| client.actor(notice.id)).map(read_actor);
        match event {
            ClientEvent::Spawned(notice) => client.set_user_data(notice.id, 1).unwrap(),
            ClientEvent::Changed(_, change) => read_change(&change),
            ClientEvent::Removed(_, _, remains) => read_actor(remains.replica()),
            ClientEvent::Call(_, payload) | ClientEvent::Message { payload, .. } => {
                read_payload(&payload);
                counts.extend(payload.get::<Count>().map(|count| count.0));
            }
            ClientEvent::WorldReset { new_map: Some(hash), .. } => {
                // A later reset may have overtaken this one.
                MAPS.iter().find(|map| map.hash() == hash).map(|map| client.load_map(map.clone()));
            }
            _ => {}
        }
    }
    counts
}

/// What holds of a replica whatever the server sent.
pub fn check_replica(client: &Client) {
    assert_eq!(client.len(), client.actors().count());
    for actor in client.actors() {
        read_actor(actor);
        let id = actor.id();
        black_box((client.sample(id, Hero::POSITION), client.sample(id, Numbers::TURN), client.render_tick(id)));
        black_box((client.sample_position(id), client.sample_position_at(id, client.view_tick() - 5.0)));
        black_box((client.sample(id, Numbers::YAW), client.sample(id, Numbers::FAR), client.sample(id, Numbers::WIDE)));
        assert!(client.contains(id));
        // A game walks up the parents to place an actor, so the walk must end.
        let parents = std::iter::successors(Some(actor), |actor| client.actor(actor.parent()?));
        assert!(parents.take(client.len() + 1).count() <= client.len(), "{actor:?} is its own ancestor");
    }
}

/// The client holds every actor, with the values that it may see.
pub fn check_exact(server: &Server, connection: ConnectionId, client: &Client) {
    let world = server.world();
    for actor in world.actors() {
        let id = world.id(actor).unwrap();
        let held =
            client.actor(id).unwrap_or_else(|| panic!("{id} is missing: {:?}", server.explain(connection, actor)));
        let is_owned = world.owning_connection(actor) == Some(connection);
        let hero =
            world.read::<Hero>(actor).ok().map(|hero| Hero { secret: hero.secret * u16::from(is_owned), ..hero });
        assert_eq!(held.read(), hero);
        assert_eq!(held.read(), world.read::<Chest>(actor).ok());
        assert_eq!(held.read(), world.read::<Door>(actor).ok());
        assert_eq!(held.parent(), world.parent(actor).map(|parent| world.id(parent).unwrap()));
    }
    assert_eq!(client.len(), world.len());
}
