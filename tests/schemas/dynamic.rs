//! Classes, calls and inputs with no Rust types behind them.

use repgraph::{ClientEvent, DynActor, DynCall, DynValue, Quat, Schema, ServerEvent, Vec3};
use repgraph_sim::Rig;

use crate::builds::new::{self, Trooper, Weapon};
use crate::connect;

fn rebuilt() -> Schema {
    Schema::from_manifest(&new::schema().manifest()).unwrap()
}

fn fields<const N: usize>(fields: [(&str, DynValue); N]) -> Vec<(String, DynValue)> {
    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

fn laser(heat: i128) -> DynValue {
    DynValue::Variant("Laser".into(), fields([("heat", DynValue::Integer(heat))]))
}

#[test]
fn a_server_with_no_types_serves_a_client_that_has_them() {
    let (schema, mut rig) = (rebuilt(), Rig::new(rebuilt()));
    let (player, class) = (connect(&mut rig, new::schema()), schema.class("Trooper").unwrap());
    let mut trooper = DynActor::new(class);
    trooper.set(class.property("position").unwrap(), Vec3::X).unwrap();
    trooper.set(class.property("Barrier.charge").unwrap(), 9_u8).unwrap();
    let actor = rig.server.spawn(trooper).unwrap();
    rig.server.set(actor, class.property("weapon").unwrap(), laser(3)).unwrap();
    rig.server.set_many(class.property_at(2).unwrap(), [(actor, 700_u16)]).unwrap();
    rig.server.push_element(actor, class.property::<Vec<u32>>("log").unwrap(), 5).unwrap();
    rig.settle();
    let barrier = Some(new::Barrier { colour: 0, charge: 9 });
    let weapon = Weapon::Laser { heat: 3 };
    let expected = Trooper { position: Vec3::X, weapon, health: 700, log: vec![5], barrier, ..Trooper::default() };
    assert_eq!(rig.client(player).actor(rig.id(actor)).unwrap().read(), Some(expected));

    let mut trooper = rig.server.read::<DynActor>(actor).unwrap();
    assert!(trooper.has_component("Barrier"));
    trooper.set_component("Barrier", false).unwrap();
    rig.server.write(actor, trooper).unwrap();
    rig.settle();
    assert!(!rig.client(player).actor(rig.id(actor)).unwrap().has::<new::Barrier>());
}

#[test]
fn every_value_that_is_read_untyped_can_be_written_back() {
    let mut rig = Rig::new(new::schema());
    let player = connect(&mut rig, rebuilt());
    let trooper = Trooper {
        position: Vec3::new(1.0, 2.0, 3.0),
        aim: Quat::from_rotation_x(1.0),
        spare: Some(Weapon::Laser { heat: 1 }),
        bag: vec![Weapon::Rifle],
        ammo: [(Weapon::Rifle, 3), (Weapon::Knife, 1)].into(),
        name: "Ada".into(),
        barrier: Some(new::Barrier { colour: 1, charge: 2 }),
        ..Trooper::default()
    };
    let actor = rig.server.spawn(trooper).unwrap();
    rig.settle();
    let replica = rig.client(player).actor(rig.id(actor)).unwrap();
    let (class, mut copy) = (replica.class(), DynActor::new(replica.class()));
    for property in class.property_names().map(|name| class.property::<DynValue>(name).unwrap()) {
        copy.set(property, replica.get(property).unwrap()).unwrap();
    }
    assert_eq!(copy, rig.server.read::<DynActor>(actor).unwrap());
    assert_eq!(replica.get(class.property("spare").unwrap()), Some(DynValue::Option(Some(laser(1).into()))));
}

#[test]
fn a_client_with_no_types_hears_of_changes_and_samples_them() {
    let (schema, mut rig) = (rebuilt(), Rig::new(new::schema()));
    let (player, actor) = (connect(&mut rig, schema.clone()), rig.server.spawn(Trooper::default()).unwrap());
    let position = schema.class("Trooper").unwrap().property::<DynValue>("position").unwrap();
    rig.settle();
    let start = rig.server.world().tick().0 as f64;
    for x in [2.0, 4.0] {
        rig.server.set_position(actor, Vec3::X * x).unwrap();
        rig.tick();
    }
    let halfway = DynValue::List([3.0, 0.0, 0.0].map(DynValue::Float).into());
    assert_eq!(rig.client(player).sample_at(rig.id(actor), position, start + 0.5), Some(halfway));
    let events = rig.take_events(player);
    assert_eq!(
        events.iter().filter(|it| matches!(it, ClientEvent::Changed(_, change) if change.has(position))).count(),
        2
    );
}

#[test]
fn calls_and_inputs_go_by_name() {
    let (schema, mut rig) = (rebuilt(), Rig::new(rebuilt()));
    let (typed, untyped) = (connect(&mut rig, new::schema()), connect(&mut rig, rebuilt()));
    let chat = DynCall {
        index: schema.call_index("Chat").unwrap(),
        value: DynValue::Struct(fields([("0", DynValue::String("hi".into()))])),
    };
    rig.peers[typed].client.send(new::Chat("hi".into())).unwrap();
    rig.server.broadcast(chat.clone()).unwrap();
    rig.settle();
    assert!(
        rig.events
            .iter()
            .any(|it| matches!(it, ServerEvent::Message { payload, .. } if payload.get() == Some(chat.clone())))
    );
    let is_chat = |event: &ClientEvent| matches!(event, ClientEvent::Message { payload, .. } if payload.get() == Some(new::Chat("hi".into())));
    assert!(rig.take_events(typed).iter().any(is_chat));

    let value = DynValue::Struct(fields([("jumps", DynValue::Bool(true)), ("turn", DynValue::Float(1.0))]));
    let steer = DynCall { index: schema.call_index("Steer").unwrap(), value };
    rig.tick_until(|rig| {
        let (now, client) = (rig.time(), &mut rig.peers[untyped].client);
        client.advance_clock(now);
        while client.next_input_tick().is_some() {
            assert!(client.send_input(chat.clone()).is_err());
            client.send_input(steer.clone()).unwrap();
        }
        rig.server.poll_input::<DynCall>().unwrap().is_some_and(|(_, input)| input.value == steer)
    });
}

#[test]
fn a_filter_can_be_set_on_the_classes_that_have_no_type() {
    let (schema, mut rig) = (rebuilt(), Rig::new(rebuilt()));
    let player = rig.join();
    let [drone, trooper] =
        ["Drone", "Trooper"].map(|name| rig.server.spawn(DynActor::new(schema.class(name).unwrap())).unwrap());
    rig.server
        .set_filter::<DynActor>(|view, actor| view.world().class(actor).is_some_and(|it| it.name() != "Drone"))
        .unwrap();
    rig.settle();
    assert_eq!((rig.holds(player, drone), rig.holds(player, trooper)), (false, true));
}

#[test]
fn a_wrong_name_type_or_class_is_an_error_that_says_so() {
    let (schema, mut rig) = (rebuilt(), Rig::new(rebuilt()));
    let (class, drone) = (schema.class("Trooper").unwrap(), DynActor::new(schema.class("Drone").unwrap()));
    let (trooper, drone) = (rig.server.spawn(DynActor::new(class)).unwrap(), rig.server.spawn(drone).unwrap());
    let (health, weapon) = (class.property::<DynValue>("health").unwrap(), class.property("weapon").unwrap());
    for (error, words) in [
        (schema.class("Tank").err(), "no class \"Tank\""),
        (class.property::<u8>("speed").err(), "Trooper has no property \"speed\""),
        (class.property::<u8>("health").err(), "Trooper.health is u16, which u8 cannot hold"),
        (
            rig.server.set(trooper, health, DynValue::Bool(true)).err(),
            "Trooper.health is of the wrong type: it takes u16",
        ),
        (rig.server.set(trooper, health, DynValue::Integer(-1)).err(), "its range is 0..=65535"),
        (rig.server.set(trooper, weapon, DynValue::Variant("Laser".into(), Vec::new())).err(), "the fields {heat}"),
        (rig.server.set(drone, health, DynValue::Integer(1)).err(), "this Drone has no such property"),
        (rig.server.write(drone, DynActor::new(class)).err(), "this Drone has no such property"),
        (rig.server.broadcast(DynCall { index: 99, value: DynValue::Bool(true) }).err(), "no call 99"),
    ] {
        assert!(error.as_ref().is_some_and(|error| error.to_string().contains(words)), "{error:?} lacks {words}");
    }
}
