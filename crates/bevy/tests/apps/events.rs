//! Logins, calls and messages.

use bevy::prelude::*;
use repgraph::{DynCall, DynValue};
use repgraph_bevy::prelude::*;

use crate::rig::*;

fn heard(rig: &mut Rig) -> Vec<Vec<String>> {
    rig.settle();
    rig.clients.iter_mut().map(take_heard).collect()
}

#[test]
fn each_kind_reaches_whom_it_should_even_on_a_new_or_a_dying_entity() {
    let mut rig = Rig::new(2);
    let entity = rig.spawn(1, (at(0.0), OwnedBy(rig.players[1])));
    rig.world().trigger(ToClients::all(Hurt(entity)));
    rig.world().trigger(ToClients::all(Chat("all".into())));
    rig.clients[0].world_mut().trigger(ToServer(Chat("hi".into())));
    assert_eq!(heard(&mut rig), [["chat all", "chat re: hi"], ["hurt 1", "chat all"]]);

    rig.world().trigger(ToClients::all(Bang(entity)));
    rig.world().despawn(entity);
    assert_eq!(heard(&mut rig), [["bang 1"], ["bang 1"]]);
}

#[test]
fn only_the_owner_can_call_and_it_cannot_name_another_target() {
    let mut rig = Rig::new(2);
    rig.spawn(1, (at(0.0), OwnedBy(rig.players[0])));
    rig.spawn(2, at(0.0));
    rig.settle();
    for client in &mut rig.clients {
        let (entity, on) = (find(client, 1).unwrap(), find(client, 2));
        client.world_mut().trigger(ToServer(Use { entity, on }));
    }
    let [own, other] = [1, 2].map(|tag| get::<Remote>(&mut rig.clients[0], tag).unwrap().id());
    let mut client = rig.clients[0].world_mut().resource_mut::<NetClient>();
    let forged = ["entity", "on"].map(|field| (field.into(), DynValue::Actor(other.into())));
    let index = client.schema().call_index("Use").unwrap();
    client.call(own, DynCall { index, value: DynValue::Struct(forged.into()) }).unwrap();
    rig.settle();
    assert_eq!(take_heard(&mut rig.server), ["use 1 on Some(2)"]);
}

#[test]
fn a_login_is_refused_or_kept_waiting_by_a_component() {
    let mut rig = Rig::new(0);
    rig.server.add_observer(|asked: On<Add, Login>, logins: Query<&Login>, mut commands: Commands| {
        match &logins.get(asked.entity).unwrap().0[..] {
            b"cheat" => commands.entity(asked.entity).insert(Refused("banned".into())),
            _ => commands.entity(asked.entity).insert(Pending),
        };
    });
    rig.spawn(1, ());
    ["cheat", "slow"].into_iter().for_each(|login| rig.knock(login));
    assert_eq!(heard(&mut rig), [vec!["login refused: banned"], vec![]]);
    assert_eq!(rig.seen(), [[0_u32; 0]; 2]);
    let waiting = rig.world().query_filtered::<Entity, With<Login>>().single(rig.server.world()).unwrap();
    rig.world().entity_mut(waiting).remove::<Pending>();
    assert_eq!(rig.seen(), [vec![], vec![1]]);
}

#[test]
fn despawning_a_connection_ends_it_and_leaving_despawns_it() {
    let mut rig = Rig::new(2);
    rig.spawn(1, OwnedBy(rig.players[1]));
    let [kicked, leaver] = rig.players[..] else { unreachable!() };
    rig.world().trigger(ToClients::only(kicked, Chat("bye".into())));
    rig.world().despawn(kicked);
    assert_eq!(heard(&mut rig)[0], ["chat bye", "closed by the server: you were disconnected"]);
    rig.clients[1].world_mut().remove_resource::<NetClient>();
    assert_eq!(rig.seen()[1], [0_u32; 0]);
    assert_eq!(take_heard(&mut rig.server), ["transport: the client left"]);
    assert!(rig.world().get_entity(leaver).is_err() && find(&mut rig.server, 1).is_some());
}

#[test]
fn refusing_a_player_that_has_joined_ends_it_with_the_event() {
    let mut rig = Rig::new(1);
    let player = rig.players[0];
    rig.world().entity_mut(player).insert(Refused("no cheating".into()));
    rig.settle();
    let told = ["closed by the server: no cheating"];
    assert_eq!([take_heard(&mut rig.server), take_heard(&mut rig.clients[0])], [told; 2]);
    assert!(rig.world().get_entity(player).is_err());
}
