//! Builds that share a class hash and mean different things, and others that the server was not told of.

use repgraph::{Call, Client, ClientState, DisconnectReason, Replicate, Schema, ServerEvent, Value};
use repgraph_sim::Rig;

use crate::builds::{new, old};
use crate::common::on_each_link;
use crate::connect;
use crate::forge::forge_in_flight;

/// A schema of these items, whose names mean nothing outside it.
macro_rules! build {
    ($($how:ident $type:ty),* $(; $($item:item)*)?) => {{
        $($($item)*)?
        Schema::builder()$(.$how::<$type>())*.build().unwrap()
    }};
}

fn knight_and_swapped() -> [Schema; 2] {
    [
        build!(class Knight; #[derive(Replicate)] struct Knight { health: u8, armour: u8 }),
        build!(class Knight; #[derive(Replicate)] struct Knight { armour: u8, health: u8 }),
    ]
}

#[track_caller]
fn assert_refused([server, client]: [Schema; 2], words: &str) {
    on_each_link(&server, |rig| {
        let player = connect(rig, client.clone());
        rig.tick_until(|rig| !rig.events.is_empty());
        let ClientState::Disconnected(told @ DisconnectReason::Mismatch(text)) = rig.client(player).state() else {
            panic!("{:?}", rig.client(player).state());
        };
        assert!(text.contains(words), "{text}");
        assert!(
            matches!(&rig.events[0], ServerEvent::Disconnected { reason, .. } if reason == told),
            "{:?}",
            rig.events
        );
    });
}

#[test]
fn whatever_is_in_another_order_is_refused_with_its_names_on_both_sides() {
    assert_refused(knight_and_swapped(), "Knight.health now comes before armour");
    #[derive(Replicate)]
    struct Wall;
    #[derive(Replicate)]
    struct Door;
    assert_refused([build!(class Wall, class Door), build!(class Door, class Wall)], "Wall now comes before Door");
    #[derive(Call)]
    #[net(message)]
    struct Buy(u8);
    #[derive(Call)]
    #[net(message)]
    struct Sell(u8);
    assert_refused([build!(call Buy, call Sell), build!(call Sell, call Buy)], "call Buy now comes before Sell");
    let sides = [
        build!(call Side; #[derive(Call)] #[net(message)] enum Side { Red, Blue }),
        build!(call Side; #[derive(Call)] #[net(message)] enum Side { Blue, Red }),
    ];
    assert_refused(sides, "Side::Red now comes before Blue");
    let sizes = [
        build!(class Room; #[derive(Value)] struct Size { width: u8, height: u8 } #[derive(Replicate)] struct Room { all: Vec<Size> }),
        build!(class Room; #[derive(Value)] struct Size { height: u8, width: u8 } #[derive(Replicate)] struct Room { all: Vec<Size> }),
    ];
    assert_refused(sizes, "Room.all[].width now comes before height");
    #[derive(Replicate)]
    struct Health {
        points: u8,
    }
    #[derive(Replicate)]
    struct Mana {
        points: u8,
    }
    let mages = [
        build!(class Mage; #[derive(Replicate)] struct Mage { #[net(component)] a: Health, #[net(component)] b: Mana }),
        build!(class Mage; #[derive(Replicate)] struct Mage { #[net(component)] a: Mana, #[net(component)] b: Health }),
    ];
    assert_refused(mages, "component Health now comes before Mana");
}

#[test]
fn a_name_that_has_shifted_is_refused_though_no_two_are_swapped() {
    let [knight, _] = knight_and_swapped();
    let shifted = build!(class Knight; #[derive(Replicate)] struct Knight { mana: u8, health: u8 });
    assert_refused([knight, shifted], "Knight.armour was added; Knight.mana was removed");
}

#[test]
fn another_encoding_is_refused_with_its_first_differences() {
    assert_refused([new::schema(), old::schema()], "On the server, class Drone was added; class Soldier was renamed");
    assert_refused([new::schema(), old::schema()], "; and more");
}

#[test]
fn builds_that_only_use_other_names_connect() {
    #[derive(Replicate)]
    struct Ritter {
        leben: u8,
        armour: u8,
    }
    let [knight, _] = knight_and_swapped();
    on_each_link(&build!(class Ritter), |rig| {
        let (player, actor) =
            (connect(rig, knight.clone()), rig.server.spawn(Ritter { leben: 100, armour: 3 }).unwrap());
        rig.settle();
        let health = knight.class("Knight").unwrap().property::<u8>("health").unwrap();
        assert_eq!(rig.client(player).get(rig.id(actor), health), Some(100));
        assert_eq!(rig.events.iter().filter(|event| matches!(event, ServerEvent::Login { .. })).count(), 1);
    });
}

#[test]
fn another_order_is_understood_once_the_server_has_its_manifest() {
    let [today, swapped] = knight_and_swapped();
    let mut rig = Rig::with_config(today.clone(), |config| config.earlier.push(swapped.clone().into()));
    let player = connect(&mut rig, swapped.clone());
    let [own, theirs] = [&today, &swapped].map(|it| it.class("Knight").unwrap().property::<u8>("health").unwrap());
    let actor = rig.server.spawn(repgraph::DynActor::new(today.class("Knight").unwrap())).unwrap();
    rig.server.set(actor, own, 100).unwrap();
    rig.settle();
    assert_eq!(rig.client(player).get(rig.id(actor), theirs), Some(100));
}

/// Joins as a client of the first release does, with no hash of its names.
fn connect_without_names(rig: &mut Rig, schema: Schema) -> ClientState {
    rig.link = rig.link.with_delay(rig.tick_length);
    let player = rig.connect(Client::new(schema, rig.client_config()).unwrap());
    rig.tick_until(|rig| {
        forge_in_flight(rig, player, |datagram| {
            if [1, 5].contains(&datagram[0]) {
                datagram[23] &= 0b1111;
                datagram.truncate(47);
            }
        });
        *rig.client(player).state() != ClientState::Connecting
    });
    rig.client(player).state().clone()
}

#[test]
fn a_client_that_sends_no_names_goes_by_its_class_hash_unless_two_schemas_have_that() {
    let mut rig = Rig::with_config(new::schema(), |config| config.earlier.push(old::schema().into()));
    assert_eq!(connect_without_names(&mut rig, old::schema()), ClientState::Connected);
    assert_eq!(rig.server.schema_of(rig.connection(0)).unwrap().version(), "1.0");
    let [today, swapped] = knight_and_swapped();
    assert!(format!("{:?}", connect_without_names(&mut rig, today.clone())).contains("their classes or calls differ"));
    let mut rig = Rig::with_config(today.clone(), |config| config.earlier.push(swapped.into()));
    assert!(
        format!("{:?}", connect_without_names(&mut rig, today)).contains("differ only in the order of their names")
    );
}
