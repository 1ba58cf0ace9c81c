//! What a call finds when it runs, what it may hold, and the last ones of a connection.

use repgraph::{DisconnectReason, Error, ValueError};

use crate::common::on_each_link;
use crate::*;

#[test]
fn a_call_runs_after_the_spawn_of_each_actor_that_it_names() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        let (far, mut ran) = (rig.server.spawn(Pawn { position: Vec3::X * 900.0 }).unwrap(), [0; 3]);
        let secret = rig.id(far);
        for tick in 0..300 {
            if tick < 60 {
                let named = rig.server.spawn(Wall { position: Vec3::X }).map(|it| rig.id(it).into()).unwrap();
                rig.tick_server();
                match tick % 3 {
                    0 => rig.server.call(pawn, Hit(vec![secret.into(), named])).unwrap(),
                    1 => rig.server.call(pawn, Glance(named)).unwrap(),
                    _ => rig.server.send(rig.connection(player), Note(named, Vec::new())).unwrap(),
                }
            }
            rig.tick();
            let (mut spawned, events) = (Vec::new(), rig.take_events(player));
            // Backwards, so that a spawn which comes after a call is met first.
            for event in events.into_iter().rev() {
                let (kind, named) = match event {
                    ClientEvent::Spawned(notice) => {
                        spawned.push(notice.id);
                        continue;
                    }
                    ClientEvent::Call(_, call) => {
                        call.get::<Hit>().map_or_else(|| (1, call.get::<Glance>().unwrap().0), |hit| (0, hit.0[1]))
                    }
                    ClientEvent::Message { payload, .. } => (2, payload.get::<Note>().unwrap().0),
                    _ => continue,
                };
                let id = named.id().unwrap();
                assert!(rig.client(player).contains(id) && !spawned.contains(&id), "a call ran before {id} came");
                ran[kind] += 1;
            }
        }
        assert!(ran[0] == 20 && ran[1] > 0 && ran[2] == 20 && !rig.client(player).contains(secret), "{ran:?}");
    });
}

#[test]
fn a_client_cannot_send_an_infinity_unless_the_type_allows_it() {
    let mut rig = Rig::new(schema());
    let (player, pawn) = join_with_pawn(&mut rig);
    let (id, client) = (rig.id(pawn), &mut rig.peers[player].client);
    let refused = client.call(id, Aim(Some(Vec3::new(0.0, f32::NEG_INFINITY, 0.0))));
    assert!(matches!(refused, Err(Error::Value { problem: ValueError::NotFinite, .. })), "{refused:?}");
    client.call(id, Aim(Some(Vec3::MAX))).unwrap();
    client.send(Reach(f64::INFINITY)).unwrap();
    rig.events.clear();
    rig.settle();
    let [ServerEvent::Call { .. }, ServerEvent::Message { payload, .. }] = &rig.events[..] else { panic!() };
    assert_eq!(payload.get::<Reach>().unwrap().0, f64::INFINITY);
}

#[test]
fn the_server_drops_and_counts_an_infinity_from_a_build_that_sends_one() {
    #[derive(Call)]
    #[net(message)]
    struct Finite(f64);

    let mut rig = Rig::new(Schema::builder().call::<Finite>().build().unwrap());
    let lax = repgraph::Client::new(Schema::builder().call::<Reach>().build().unwrap(), rig.client_config()).unwrap();
    let player = rig.connect(lax);
    rig.settle();
    rig.events.clear();
    [f64::INFINITY, 2.0].into_iter().for_each(|far| rig.peers[player].client.send(Reach(far)).unwrap());
    rig.settle();
    let [ServerEvent::Message { payload, .. }] = &rig.events[..] else { panic!("{:?}", rig.events) };
    let stats = rig.server.connection_stats(rig.connection(player)).unwrap();
    assert_eq!((payload.get::<Finite>().unwrap().0, stats.calls_received, stats.calls_dropped), (2.0, 2, 1));
}

#[test]
fn the_servers_last_calls_arrive_before_its_disconnect() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        rig.take_events(player);
        rig.server.call(pawn, Hit(Vec::new())).unwrap();
        rig.server.send(rig.connection(player), Note(ActorRef::NONE, vec![7; 2_000])).unwrap();
        rig.server.disconnect(rig.connection(player), "bye").unwrap();
        rig.tick_until(|rig| rig.client(player).is_finished());
        let events = rig.take_events(player);
        let [ClientEvent::Call(..), ClientEvent::Message { .. }, ClientEvent::Disconnected { reason, .. }] =
            &events[..]
        else {
            panic!("{events:?}")
        };
        assert_eq!(*reason, DisconnectReason::ByServer("bye".into()));
    });
}

#[test]
fn a_clients_last_calls_arrive_before_its_disconnect() {
    on_each_link(&schema(), |rig| {
        let (player, pawn) = join_with_pawn(rig);
        rig.events.clear();
        let (id, client) = (rig.id(pawn), &mut rig.peers[player].client);
        client.call(id, Aim(None)).unwrap();
        client.send(Note(ActorRef::NONE, vec![7; 2_000])).unwrap();
        client.disconnect("bye");
        rig.tick_until(|rig| rig.events.len() >= 3);
        let [ServerEvent::Call { .. }, ServerEvent::Message { .. }, ServerEvent::Disconnected { reason, .. }, ..] =
            &rig.events[..]
        else {
            panic!("{:?}", rig.events)
        };
        assert_eq!(*reason, DisconnectReason::ByClient("bye".into()));
    });
}

#[test]
fn last_calls_that_cannot_arrive_hold_neither_side_for_long() {
    let mut rig = Rig::new(schema());
    let (player, _) = join_with_pawn(&mut rig);
    rig.set_links(LinkConfig::lossy(1.0));
    rig.server.send(rig.connection(player), Note(ActorRef::NONE, Vec::new())).unwrap();
    rig.server.disconnect(rig.connection(player), "").unwrap();
    rig.peers[player].client.send(Note(ActorRef::NONE, Vec::new())).unwrap();
    rig.peers[player].client.disconnect("");
    let is_released = |rig: &Rig| matches!(rig.events.last(), Some(ServerEvent::Released { .. }));
    let ticks = rig.tick_until(|rig| is_released(rig) && rig.client(player).is_finished());
    assert!(ticks <= 5 * 30, "{ticks} ticks");
}

#[test]
fn a_profile_outlasts_a_connections_last_calls() {
    let mut rig = Rig::new(schema());
    let (player, _) = join_with_pawn(&mut rig);
    rig.server.start_profiling(usize::MAX, || Duration::ZERO);
    rig.server.send(rig.connection(player), Note(ActorRef::NONE, vec![7; 100])).unwrap();
    rig.server.disconnect(rig.connection(player), "bye").unwrap();
    rig.tick_until(|rig| rig.client(player).is_finished());
    assert!(rig.server.take_profile().unwrap().bits.part(&["overhead", "handshakes"]).is_some());
}

#[test]
fn an_overtaken_datagram_runs_its_unreliable_calls_once_and_costs_no_budget() {
    let mut rig = Rig::new(schema());
    let (player, pawn) = join_with_pawn(&mut rig);
    let budget = |rig: &Rig| rig.server.connection_stats(rig.connection(player)).unwrap().budget;
    let (whole_budget, mut at_server) = (budget(&rig), Vec::new());
    rig.set_links(LinkConfig::perfect().with_reordering(0.2, rig.tick_length * 2).with_duplicates(0.1));
    for number in 0..1_010 {
        if number < 1_000 {
            rig.server.set_position(pawn, Vec3::X * (number % 100) as f32).unwrap();
            rig.server.send(rig.connection(player), Ping(number)).unwrap();
            rig.peers[player].client.send(Ping(number)).unwrap();
        }
        rig.tick();
        assert_eq!(budget(&rig), whole_budget);
        at_server.extend(rig.events.drain(..).filter_map(|event| match event {
            ServerEvent::Message { payload, .. } => payload.get::<Ping>().map(|ping| ping.0),
            _ => None,
        }));
    }
    for mut numbers in [pings(rig.take_events(player)), at_server] {
        assert!(!numbers.is_sorted(), "nothing was overtaken");
        numbers.sort_unstable();
        assert_eq!(numbers, Vec::from_iter(0..1_000));
    }
}
