//! A server serves the clients of an earlier build beside its own.

use repgraph::graph::Rule;
use repgraph::{
    ActorId, Call, Client, ClientEvent, Dormancy, EarlierBuild, Map, Presence, Quat, Replicate, Schema, Server,
    ServerConfig, ServerEvent, Vec3,
};
use repgraph_sim::Rig;

use crate::builds::{new, old};
use crate::common::on_each_link_with;
use crate::{connect, connect_client};

fn with_old_manifest(config: &mut ServerConfig) {
    config.earlier.push(Schema::from_manifest(&old::schema().manifest()).unwrap().into());
}

fn on_each_link(story: impl Fn(&mut Rig, usize, usize)) {
    on_each_link_with(&new::schema(), with_old_manifest, |rig| {
        let [veteran, recruit] = [old::schema(), new::schema()].map(|schema| connect(rig, schema));
        story(rig, veteran, recruit);
    });
}

fn received<C: Call>(rig: &mut Rig, player: usize) -> Vec<C> {
    let payloads = rig.take_events(player).into_iter().filter_map(|event| match event {
        ClientEvent::Call(_, payload) | ClientEvent::Message { payload, .. } => Some(payload),
        _ => None,
    });
    payloads.filter_map(|payload| payload.get()).collect()
}

const LASER: new::Weapon = new::Weapon::Laser { heat: 9 };

#[test]
fn the_game_is_told_each_clients_version_at_login() {
    on_each_link(|rig, veteran, _| {
        let logins = rig.events.iter().filter_map(|event| match event {
            ServerEvent::Login { schema, .. } => Some(schema.version()),
            _ => None,
        });
        assert_eq!(logins.collect::<Vec<_>>(), ["1.0", "1.1"]);
        assert!(rig.server.schema_of(rig.connection(veteran)).unwrap().class("Drone").is_err());
    });
}

#[test]
fn an_old_client_gets_each_value_as_near_as_its_types_can_hold_it() {
    use new::Weapon::*;
    on_each_link(|rig, veteran, recruit| {
        let trooper = new::Trooper {
            position: Vec3::new(1.3, -2.0, 0.2),
            armour: 5,
            health: 300,
            aim: Quat::IDENTITY,
            weapon: Revolver,
            spare: Some(LASER),
            bag: vec![Rifle, LASER, Revolver],
            ammo: [(LASER, 1), (Revolver, 2), (Rifle, 3)].into(),
            name: "Renée".into(),
            code: 1234,
            log: vec![7, 8],
            barrier: Some(new::Barrier { colour: 1, charge: 80 }),
        };
        let actor = rig.server.spawn(trooper).unwrap();
        rig.settle();
        let expected = old::Soldier {
            hp: 255,
            position: Vec3::new(1.5, -2.0, 0.0),
            stamina: 0,
            aim: Quat::IDENTITY,
            weapon: old::Weapon::Pistol,
            spare: None,
            bag: vec![old::Weapon::Rifle, old::Weapon::Pistol],
            ammo: [(old::Weapon::Rifle, 3), (old::Weapon::Pistol, 2)].into(),
            name: "Ren".into(),
            code: 0,
            log: vec![7, 8],
            shield: Some(old::Shield { charge: 80 }),
        };
        assert_eq!(rig.client(veteran).actor(rig.id(actor)).unwrap().read(), Some(expected));
        assert_eq!(rig.client(recruit).get(rig.id(actor), new::Trooper::HEALTH), Some(300));

        rig.server.set(actor, new::Trooper::WEAPON, LASER).unwrap();
        rig.server.remove_component::<new::Barrier>(actor).unwrap();
        rig.server.set_owner(actor, rig.connection(veteran)).unwrap();
        rig.settle();
        let shown: old::Soldier = rig.client(veteran).actor(rig.id(actor)).unwrap().read().unwrap();
        assert_eq!((shown.weapon, shown.shield, shown.code), (old::Weapon::Knife, None, 1234));
    });
}

#[test]
fn every_state_that_an_old_client_shows_is_one_that_the_server_had() {
    on_each_link(|rig, veteran, _| {
        let (actor, mut random) = (rig.server.spawn(new::Trooper::default()).unwrap(), fastrand::Rng::with_seed(1));
        let (mut past, mut seen) = (std::collections::HashMap::new(), 0);
        for step in 0..300 {
            let position = Vec3::new(step as f32 * 0.37 % 90.0, random.i8(..).into(), 0.0) / 2.0;
            rig.server.set_position(actor, position).unwrap();
            rig.server.set(actor, new::Trooper::HEALTH, random.u16(..400)).unwrap();
            rig.server.set(actor, new::Trooper::AIM, Quat::from_rotation_y(step as f32 / 9.0)).unwrap();
            rig.server.push_element(actor, new::Trooper::LOG, step).unwrap();
            if step % 40 == 0 {
                rig.server.set(actor, new::Trooper::WEAPON, [new::Weapon::Rifle, LASER][random.usize(..2)]).unwrap();
            }
            past.insert(rig.server.world().tick(), rig.server.read::<new::Trooper>(actor).unwrap());
            rig.tick();
            let Some(replica) = rig.client(veteran).actor(rig.id(actor)) else { continue };
            let (shown, truth) = (replica.read::<old::Soldier>().unwrap(), &past[&replica.tick()]);
            assert_eq!((u16::from(shown.hp), &shown.log), (truth.health.min(255), &truth.log));
            assert_eq!(shown.weapon == old::Weapon::Rifle, truth.weapon == new::Weapon::Rifle);
            assert!((shown.position - truth.position).abs().max_element() <= 0.25);
            assert!(shown.aim.angle_between(truth.aim) < 0.03);
            seen += 1;
        }
        assert!(seen > 200);
    });
}

#[test]
fn a_new_class_and_a_new_property_cost_an_old_client_nothing() {
    let mut rig = Rig::with_config(new::schema(), with_old_manifest);
    let veteran = connect(&mut rig, old::schema());
    let (drone, trooper) =
        (rig.server.spawn(new::Drone::default()).unwrap(), rig.server.spawn(new::Trooper::default()).unwrap());
    rig.server.set_always_relevant(drone, true).unwrap();
    rig.settle();
    assert_eq!(rig.server.explain(rig.connection(veteran), drone).unwrap().rule, Rule::UnknownClass);
    assert_eq!((rig.holds(veteran, drone), rig.holds(veteran, trooper)), (false, true));
    let spawned_at = rig.client(veteran).actor(rig.id(trooper)).unwrap().tick();
    for armour in 1..20 {
        rig.server.set(trooper, new::Trooper::ARMOUR, armour).unwrap();
        rig.tick();
    }
    assert_eq!(rig.client(veteran).actor(rig.id(trooper)).unwrap().tick(), spawned_at);
    rig.server.set_dormancy(trooper, Dormancy::All).unwrap();
    rig.settle();
    assert_eq!(rig.server.explain(rig.connection(veteran), trooper).unwrap().presence, Presence::Dormant);
}

#[test]
fn calls_to_an_old_client_are_converted_or_left_out() {
    on_each_link(|rig, veteran, recruit| {
        let actor = rig.server.spawn(new::Trooper::default()).unwrap();
        for weapon in [new::Weapon::Revolver, LASER, new::Weapon::Rifle] {
            rig.server.call(actor, new::Shot(weapon)).unwrap();
        }
        rig.settle();
        assert_eq!(
            received::<old::Bang>(rig, veteran),
            [old::Bang(old::Weapon::Pistol), old::Bang(old::Weapon::Rifle)]
        );
        assert_eq!(received::<new::Shot>(rig, recruit).len(), 3);

        rig.server.send(rig.connection(veteran), new::News(1)).unwrap();
        rig.server.broadcast(new::Chat("hello".into())).unwrap();
        assert!(rig.server.backlog::<new::Chat>(rig.connection(veteran)).unwrap() > 0);
        assert_eq!(rig.server.backlog::<new::News>(rig.connection(veteran)), Ok(0));
        rig.settle();
        assert_eq!(received::<old::Chat>(rig, veteran), [old::Chat("hello".into())]);
    });
}

#[test]
fn an_old_clients_calls_arrive_as_todays_and_those_that_are_gone_are_counted() {
    on_each_link(|rig, veteran, _| {
        let pawn = rig.server.spawn(new::Trooper::default()).unwrap();
        rig.server.possess(rig.connection(veteran), pawn).unwrap();
        rig.settle();
        let (id, client) = (rig.id(pawn), &mut rig.peers[veteran].client);
        client.call(id, old::Equip { weapon: old::Weapon::Crossbow, slot: 1 }).unwrap();
        client.call(id, old::Equip { weapon: old::Weapon::Pistol, slot: 2 }).unwrap();
        client.send(old::Whistle).unwrap();
        client.send(old::Chat("hi".into())).unwrap();
        rig.settle();
        let payloads = || {
            rig.events.iter().filter_map(|event| match event {
                ServerEvent::Call { payload, .. } | ServerEvent::Message { payload, .. } => Some(payload),
                _ => None,
            })
        };
        let equip = new::Equip { slot: 2, is_quick: false, weapon: new::Weapon::Revolver };
        assert_eq!(payloads().filter_map(|it| it.get::<new::Equip>()).collect::<Vec<_>>(), [equip]);
        assert_eq!(payloads().filter_map(|it| it.get::<new::Chat>()).collect::<Vec<_>>(), [new::Chat("hi".into())]);
        assert_eq!(rig.server.connection_stats(rig.connection(veteran)).unwrap().calls_dropped, 2);
    });
}

#[test]
fn an_old_clients_inputs_arrive_as_todays() {
    let mut rig = Rig::with_config(new::schema(), with_old_manifest);
    let (veteran, mut inputs) = (connect(&mut rig, old::schema()), Vec::new());
    rig.server.spawn(new::Trooper::default()).unwrap();
    for _ in 0..90 {
        let (now, client) = (rig.time(), &mut rig.peers[veteran].client);
        client.advance_clock(now);
        while client.next_input_tick().is_some() {
            client.send_input(old::Steer { turn: -0.5 }).unwrap();
        }
        inputs.extend(rig.server.poll_input::<new::Steer>().unwrap().map(|(_, input)| input.value));
        rig.tick();
    }
    assert!(
        inputs.len() > 30 && inputs.iter().all(|input| *input == new::Steer { jumps: false, turn: -0.5 }),
        "{inputs:?}"
    );
}

fn maps(old_coins: u16) -> [Map; 2] {
    let (mut old, mut new) = (Map::builder(&old::schema()), Map::builder(&new::schema()));
    old.add(ActorId(1), old::Crate { position: Vec3::X, coins: old_coins }).unwrap();
    new.add(ActorId(1), new::Crate { position: Vec3::X, coins: 50, is_locked: true }).unwrap();
    new.add(ActorId(2), new::Drone::default()).unwrap();
    [old, new].map(|map| map.build().unwrap())
}

fn join_with_map(rig: &mut Rig, map: Map) -> usize {
    let mut config = rig.client_config();
    config.map = Some(map);
    connect_client(rig, Client::new(old::schema(), config).unwrap())
}

#[test]
fn an_old_clients_map_is_worked_out_from_todays_through_a_reset_too() {
    let [old_map, new_map] = maps(50);
    let mut rig = Rig::with_config(new::schema(), |config| {
        with_old_manifest(config);
        config.map = Some(new_map.clone());
    });
    let (veteran, other) = (join_with_map(&mut rig, old_map), join_with_map(&mut rig, maps(49)[0].clone()));
    assert!(format!("{:?}", rig.client(other).state()).contains("map hash mismatch"));
    for coins in [7, 8] {
        rig.server.set(rig.server.world().find(ActorId(1)).unwrap(), new::Crate::COINS, coins).unwrap();
        rig.server.move_viewer(rig.connection(veteran), Vec3::ZERO, Vec3::X).unwrap();
        rig.settle();
        assert_eq!(rig.client(veteran).get(ActorId(1), old::Crate::COINS), Some(coins));
        rig.server.reset_world(Some(new_map.clone())).unwrap();
        rig.settle();
        assert_eq!(rig.client(veteran).get(ActorId(1), old::Crate::COINS), Some(50));
    }
}

#[test]
fn a_map_that_the_game_vouches_for_is_corrected_when_its_actor_changes() {
    let [old_map, new_map] = maps(49);
    let mut rig = Rig::with_config(new::schema(), |config| {
        let mut build = EarlierBuild::from(old::schema());
        build.maps.push((new_map.hash(), old_map.hash()));
        (config.earlier, config.map) = (vec![build], Some(new_map.clone()));
    });
    let veteran = join_with_map(&mut rig, old_map);
    rig.server.set_position(rig.server.world().find(ActorId(1)).unwrap(), Vec3::Y).unwrap();
    rig.settle();
    assert_eq!(rig.client(veteran).get(ActorId(1), old::Crate::COINS), Some(50));
}

#[test]
fn the_bytes_to_a_current_client_do_not_depend_on_old_ones() {
    let sent = |serves_old: bool| {
        let mut rig =
            Rig::with_config(new::schema(), |config| config.earlier.extend(serves_old.then(|| old::schema().into())));
        let (recruit, mut sent) = (connect(&mut rig, new::schema()), Vec::new());
        rig.connect(Client::new(old::schema(), rig.client_config()).unwrap());
        let actor = rig.server.spawn(new::Trooper::default()).unwrap();
        for step in 0..40 {
            rig.server.set_position(actor, Vec3::X * step as f32).unwrap();
            rig.tick();
            sent.extend(rig.peers[recruit].last_sent.concat());
        }
        assert_eq!(rig.client(1).is_connected(), serves_old);
        sent
    };
    assert_eq!(sent(true), sent(false));
}

#[test]
fn the_changes_are_listed_by_name() {
    let changes = new::schema().changes_since(&old::schema());
    assert!(changes.iter().all(|change| !change.is_breaking()), "{changes:?}");
    let changes: Vec<_> = changes.iter().map(ToString::to_string).collect();
    for expected in [
        "class Drone was added",
        "class Dog was removed",
        "class Soldier was renamed to Trooper",
        "class Crate now comes before Trooper",
        "Trooper.hp was renamed to health",
        "Trooper.stamina was removed",
        "Trooper.position[] changed from f32 by 0.5 to f32 by 0.01",
        "Trooper.weapon::Laser was added",
        "Trooper.weapon::Pistol was renamed to Revolver",
        "Trooper's component Shield was renamed to Barrier",
        "call Whistle was removed",
        "Equip.is_quick was added",
    ] {
        assert!(changes.iter().any(|change| change == expected), "{expected} is not in {changes:#?}");
    }
    assert!(old::schema().changes_since(&old::schema()).is_empty());
}

#[test]
fn a_change_that_cannot_be_converted_keeps_the_server_from_starting_and_is_named() {
    #[derive(Replicate)]
    struct Crate {
        coins: String,
    }
    let mut config = ServerConfig::default();
    with_old_manifest(&mut config);
    let error = Server::new(Schema::builder().class::<Crate>().build().unwrap(), config).unwrap_err().to_string();
    assert!(error.contains("version \"1.0\"") && error.contains("Crate.coins changed from u16 to String"), "{error}");
    assert!(error.contains("the input Steer was removed"), "{error}");
}

#[test]
fn a_former_name_that_is_in_use_again_is_refused() {
    #[derive(Replicate)]
    struct Knight {
        #[net(was = "health")]
        armour: u8,
        health: u8,
    }
    let error = Schema::builder().class::<Knight>().build().unwrap_err().to_string();
    assert!(error.contains("armour was \"health\", which is in use"), "{error}");
}
