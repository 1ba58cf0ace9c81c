//! To the authority's game, a player behind a gateway is a connection like any other.

use repgraph::gateway::GatewayConfig;
use repgraph::{
    ActorId, ClientEvent, Error, GroupId, LevelId, Map, Replicate, Role, Schema, Server, ServerConfig, ServerEvent,
    SpaceId, Vec3,
};

use crate::game::*;
use crate::rig::{Rig, SECOND, assert_says};

#[test]
fn a_pawn_is_its_players_alone_and_shows_on_another_gateway_in_the_same_tick() {
    let mut rig = Rig::new();
    let ((owner, pawn), other) = (rig.join_with_pawn(0, 0.0), rig.join(1, 10.0));
    rig.run(2);
    rig.authority.write(pawn, Soldier { health: 7, ammo: 3, ..soldier(0.0) }).unwrap();
    let (id, tick) = (rig.authority.id(pawn).unwrap(), rig.authority.world().tick());
    rig.tick();
    let shown = |player| rig.client(player).actor(id).map(|it| (it.read::<Soldier>().unwrap(), it.role(), it.tick()));
    assert_eq!(shown(owner), Some((Soldier { health: 7, ammo: 3, ..soldier(0.0) }, Role::Autonomous, tick)));
    assert_eq!(shown(other), Some((Soldier { health: 7, ammo: 0, ..soldier(0.0) }, Role::Simulated, tick)));
    assert_eq!(rig.authority.gateway_of(rig.connection(other)), Some("west"));
    assert_eq!((rig.authority.connections().count(), rig.authority.stats().connections), (2, 2));
}

#[test]
fn a_refusal_a_kick_and_a_quit_each_reach_the_other_side_with_their_reasons() {
    let mut rig = Rig::new();
    let ((kicked, _), (quitter, pawn)) = (rig.join_with_pawn(0, 0.0), rig.join_with_pawn(1, 0.0));
    rig.accepts_logins = false;
    let refused = rig.connect_as(0, schema());
    rig.run(5);
    assert_says(rig.authority.send(rig.connection(refused), Chat(0)).unwrap_err(), "has not been accepted");
    rig.authority.refuse(rig.connection(refused), "full").unwrap();
    rig.authority.send(rig.connection(kicked), Chat(1)).unwrap();
    rig.authority.disconnect(rig.connection(kicked), "idle").unwrap();
    rig.players[quitter].client.call(rig.authority.id(pawn).unwrap(), Fire(2)).unwrap();
    rig.players[quitter].client.disconnect("supper");
    rig.run(10);
    assert_eq!([refused, kicked].map(|it| rig.ending(it)), ["login refused: full", "closed by the server: idle"]);
    assert_eq!((rig.ran(kicked), rig.given()), (vec![Chat(1)], vec![Fire(2)]));
    assert_eq!(rig.endings()[2], (rig.connection(quitter), "closed by the client: supper".into(), vec![pawn]));
    assert_eq!(rig.events.iter().filter(|event| matches!(event, ServerEvent::Released { .. })).count(), 3);
    assert_eq!(
        rig.authority.send(rig.connection(kicked), Chat(3)),
        Err(Error::StaleConnection(rig.connection(kicked)))
    );
}

#[test]
fn what_a_leaver_owned_stays_private_until_the_game_has_heard() {
    let mut rig = Rig::new();
    let (leaver, onlooker, purse) = (rig.join(0, 0.0), rig.join(0, 0.0), rig.authority.spawn(Purse).unwrap());
    rig.authority.set_owner(purse, rig.connection(leaver)).unwrap();
    rig.run(3);
    rig.players[leaver].client.disconnect("bye");
    rig.board.set_links(repgraph_sim::LinkConfig::perfect().with_delay(crate::rig::TICK * 5));
    rig.tick_until(|rig| !rig.endings().is_empty());
    rig.authority.despawn(purse).unwrap();
    rig.run(SECOND);
    assert!(!rig.players[onlooker].events.iter().any(|event| matches!(event, ClientEvent::Spawned(_))));
}

#[test]
fn calls_of_every_kind_run_in_the_order_made() {
    let mut rig = Rig::new();
    let ((owner, pawn), near, far) = (rig.join_with_pawn(0, 0.0), rig.join(1, 20.0), rig.join(1, 5_000.0));
    rig.run(2);
    rig.authority.call(pawn, Shout(1)).unwrap();
    rig.authority.call(pawn, Hint(2)).unwrap();
    rig.authority.broadcast(Chat(3)).unwrap();
    rig.authority.send(rig.connection(owner), Chat(4)).unwrap();
    rig.authority.broadcast_near(SpaceId(0), Vec3::X * 25.0, 10.0, Chat(5)).unwrap();
    rig.authority.call(pawn, Shout(6)).unwrap();
    rig.authority.despawn(pawn).unwrap();
    rig.run(2);
    let numbers = |player: usize| {
        let number = |event: &ClientEvent| match event {
            ClientEvent::Call(_, call) => call.get().map(|Shout(it)| it).or(call.get().map(|Hint(it)| it)),
            ClientEvent::Message { payload, .. } => payload.get().map(|Chat(it)| it),
            _ => None,
        };
        rig.players[player].events.iter().filter_map(number).collect::<Vec<_>>()
    };
    assert_eq!([owner, near, far].map(numbers), [vec![1, 2, 3, 4, 6], vec![1, 3, 5, 6], vec![3]]);
}

#[test]
fn a_near_broadcast_goes_by_the_latest_viewers_when_a_reset_or_a_farewell_follows_it() {
    let far = Vec3::X * 9_000.0;
    for (is_reset, way) in [true, false].into_iter().flat_map(|is_reset| (0..3).map(move |way| (is_reset, way))) {
        let mut rig = Rig::new();
        let (player, pawn) = rig.join_with_pawn(0, 0.0);
        let (connection, server) = (rig.connection(player), &mut rig.authority);
        let (space, place) = match way {
            0 => server.set_space(pawn, SpaceId(3)).map(|()| (SpaceId(3), Vec3::ZERO)),
            1 => server.set_position(pawn, far).map(|()| (SpaceId(0), far)),
            _ => server.move_viewer(connection, far, Vec3::X).map(|()| (SpaceId(0), far)),
        }
        .unwrap();
        server.broadcast_near(SpaceId(0), Vec3::ZERO, 10.0, Chat(1)).unwrap();
        server.broadcast_near(space, place, 10.0, Chat(2)).unwrap();
        if is_reset { server.reset_world(None) } else { server.disconnect(connection, "bye") }.unwrap();
        rig.run(SECOND);
        assert_eq!(rig.ran::<Chat>(player), [Chat(2)], "a reset: {is_reset}, way {way}");
    }
}

#[test]
fn a_server_that_has_been_ticking_can_open_to_gateways() {
    let mut server = repgraph::Server::new(schema(), Default::default()).unwrap();
    let [near, far] = [10.0, 9_000.0].map(|x| server.spawn(soldier(x)).unwrap());
    let scroll = server.spawn(Scroll::default()).unwrap();
    (0..3).for_each(|_| server.tick(repgraph::Time::ZERO));
    let mut rig = Rig::around(server);
    let gateway = rig.add_gateway(repgraph::gateway::GatewayConfig::new("late"));
    let player = rig.join(gateway, 0.0);
    rig.run(3);
    assert_eq!([near, far, scroll].map(|actor| rig.holds(player, actor)), [true, false, true]);
}

#[test]
fn a_call_that_crosses_a_handover_on_the_bus_is_dropped() {
    let mut rig = Rig::new();
    let ((player, pawn), heir) = (rig.join_with_pawn(0, 0.0), rig.join(1, 0.0));
    rig.board.set_down(true);
    rig.players[player].client.call(rig.authority.id(pawn).unwrap(), Fire(1)).unwrap();
    rig.run(2);
    rig.authority.possess(rig.connection(heir), pawn).unwrap();
    rig.tick();
    rig.authority.possess(rig.connection(player), pawn).unwrap();
    rig.board.set_down(false);
    rig.run(SECOND);
    assert_eq!(rig.given::<Fire>(), []);
    assert_eq!(rig.authority.connection_stats(rig.connection(player)).unwrap().calls_dropped, 1);
}

#[test]
fn inputs_come_in_time_with_views_in_the_authoritys_ticks() {
    let mut rig = Rig::with_config(|config| config.first_tick.0 = 70_000);
    rig.board.set_links(repgraph_sim::LinkConfig::perfect().with_delay(crate::rig::TICK * 4));
    let ((player, pawn), mut made, mut taken) = (rig.join_with_pawn(0, 0.0), Vec::new(), Vec::new());
    for step in 0..10 * SECOND {
        let client = &mut rig.players[player].client;
        while let Some(tick) = client.next_input_tick() {
            made.push(client.send_input(Stick(tick.0 as u32)).unwrap());
        }
        taken.extend(rig.authority.poll_input::<Stick>().unwrap().map(|(_, input)| input));
        rig.authority.set_position(pawn, Vec3::X * step as f32).unwrap();
        rig.tick();
    }
    // By then the lead covers the bus too, which the client's own round trip does not show.
    let late = &taken[taken.len() - 3 * SECOND..];
    assert!(late.iter().all(|input| made.contains(input) && input.view_tick > 70_000.0), "{late:?}");
}

#[test]
fn a_full_stream_is_an_error_and_its_backlog_drains() {
    let mut rig = Rig::with_config(|config| config.max_reliable_queue = 100_000);
    let player = rig.join(0, 0.0);
    let (connection, file) = (rig.connection(player), || File((0..40_000).map(|byte| byte as u8).collect()));
    (0..2).for_each(|_| rig.authority.send(connection, file()).unwrap());
    rig.run(3);
    assert_says(rig.authority.send(connection, file()).unwrap_err(), "max_reliable_queue");
    assert!((60_000..81_000).contains(&rig.authority.backlog::<File>(connection).unwrap()));
    rig.tick_until(|rig| rig.authority.backlog::<File>(connection) == Ok(0));
    assert_eq!(rig.ran::<File>(player).len(), 2);
}

#[test]
fn terms_levels_and_groups_take_effect_and_read_back() {
    let mut rig = Rig::new();
    let (player, mate) = (rig.join(0, 0.0), rig.authority.spawn(soldier(9_000.0)).unwrap());
    let connection = rig.connection(player);
    rig.authority.set_budget(connection, Some(2_000)).unwrap();
    rig.authority.set_send_rate(connection, Some(10.0)).unwrap();
    assert!(rig.authority.set_send_rate(connection, Some(0.0)).is_err());
    rig.authority.set_level(mate, Some(LevelId(4))).unwrap();
    rig.authority.add_to_group(mate, GroupId(1)).unwrap();
    rig.authority.subscribe(connection, GroupId(1)).unwrap();
    rig.run(SECOND);
    assert!(!rig.holds(player, mate));
    rig.players[player].client.set_level_loaded(LevelId(4), true).unwrap();
    rig.run(SECOND);
    assert!(rig.holds(player, mate) && rig.events.iter().any(|event| matches!(event, ServerEvent::Level { .. })));
    let stats = rig.authority.connection_stats(connection).unwrap();
    assert_eq!((stats.budget, stats.channels, rig.authority.send_rate(connection)), (Some(2_000), 1, Ok(Some(10.0))));
    assert_says(rig.authority.explain(connection, mate).unwrap_err(), "only the gateway \"east\" knows");
}

#[test]
fn a_reset_to_another_map_keeps_the_players() {
    let mut rig = Rig::new();
    let (player, pawn) = rig.join_with_pawn(0, 0.0);
    let mut map = Map::builder(&schema());
    map.add(ActorId(50), soldier(3.0)).unwrap();
    let map = map.build().unwrap();
    rig.authority.call(pawn, Shout(1)).unwrap();
    rig.authority.reset_world(Some(map.clone())).unwrap();
    rig.authority.set_viewers(rig.connection(player), &[repgraph::Viewer::at([0.0; 3])]).unwrap();
    rig.authority.set(rig.authority.world().find(ActorId(50)).unwrap(), Soldier::HEALTH, 9).unwrap();
    rig.run(3);
    rig.players[player].client.load_map(map).unwrap();
    rig.run(3);
    assert_eq!((rig.ran(player), rig.client(player).len()), (vec![Shout(1)], 1));
    assert_eq!(rig.client(player).get(ActorId(50), Soldier::HEALTH), Some(9));
}

#[test]
fn a_client_of_an_earlier_build_is_served_by_a_stock_gateway() {
    mod earlier {
        use super::*;

        #[derive(Replicate)]
        pub struct Soldier {
            pub health: u8,
            #[net(position, precision = 1.0)]
            pub position: Vec3,
        }
    }
    let old = calls(Schema::builder().class::<earlier::Soldier>()).version("1").build().unwrap();
    let mut rig = Rig::with_config(|config| config.earlier.push(old.clone().into()));
    let (player, guard) = (rig.connect_as(0, old), rig.authority.spawn(soldier(0.0)).unwrap());
    rig.authority.set_always_relevant(guard, true).unwrap();
    rig.run(10);
    assert_eq!(rig.authority.schema_of(rig.connection(player)).unwrap().version(), "1");
    assert_eq!(rig.client(player).get(rig.authority.id(guard).unwrap(), earlier::Soldier::HEALTH), Some(100));
}

#[test]
fn a_full_authority_turns_a_player_away_and_one_with_no_world_takes_none() {
    let mut rig = Rig::with_config(|config| config.max_connections = 1);
    let (_, late) = (rig.join(0, 0.0), rig.connect_as(1, schema()));
    rig.run(10);
    assert_says(rig.ending(late), "max_connections is limited to 1");
    let mut lonely =
        Server::new_gateway(rig.board.jack(), GatewayConfig::new("north"), ServerConfig::default()).unwrap();
    assert_says(lonely.connect(rig.now.into()).unwrap_err(), "no authority has answered yet");
}
