//! What a game declares and sets, and reads back.
#![forbid(dead_code)]

use repgraph::GroupId;

use crate::*;

#[derive(Replicate, Default, Debug, PartialEq)]
struct Shield {
    #[net(range = 0..=100)]
    charge: u8,
}

/// No test names `unnamed`'s constant, and the lint must not mind.
#[derive(Replicate, Default, Debug, PartialEq)]
struct Knight {
    #[net(skip)]
    plans: std::cell::Cell<u32>,
    #[net(condition = switch)]
    crest: u8,
    unnamed: u8,
    #[net(precision = 1.0)]
    weight: f32,
    #[net(component)]
    shield: Shield,
}

fn rig() -> Rig {
    Rig::new(Schema::builder().class::<Knight>().build().unwrap())
}

#[test]
fn a_skipped_field_is_not_sent() {
    let mut rig = rig();
    let (player, knight) =
        (rig.join(), rig.server.spawn(Knight { plans: 7.into(), crest: 1, ..Knight::default() }).unwrap());
    rig.settle();
    assert_eq!(
        rig.client(player).actor(rig.id(knight)).unwrap().read(),
        Some(Knight { crest: 1, ..Knight::default() })
    );
}

#[test]
fn an_error_names_the_class_of_a_components_property() {
    let error = rig().server.spawn(Knight { shield: Shield { charge: 101 }, ..Knight::default() }).unwrap_err();
    assert!(error.to_string().starts_with("Shield.charge of Knight is 101"), "{error}");
}

#[test]
fn a_value_between_two_steps_goes_to_the_even_one() {
    let mut rig = rig();
    let knight = rig.server.spawn(Knight::default()).unwrap();
    for (given, kept) in [(0.5, 0.0), (1.5, 2.0), (-2.5, -2.0)] {
        rig.server.set(knight, Knight::WEIGHT, given).unwrap();
        assert_eq!(rig.server.get(knight, Knight::WEIGHT), Ok(kept));
    }
}

#[test]
fn every_setting_and_link_reads_back() {
    let mut rig = rig();
    let connection = rig.join();
    let (connection, server) = (rig.connection(connection), &mut rig.server);
    let [knight, horse, lord] = [(); 3].map(|()| server.spawn(Knight::default()).unwrap());
    let read = |world: &repgraph::World| {
        let flags = [
            world.is_attached(knight),
            world.is_possessed(knight),
            world.is_hidden(knight),
            world.is_always_relevant(knight),
        ];
        let links =
            (world.base(knight), world.instigator(knight), world.groups(knight).to_vec(), world.property_group(knight));
        (flags, links, world.priority(knight), world.frequency(knight), world.is_switched_on(knight, Knight::CREST))
    };
    assert_eq!(read(server.world()), ([false; 4], (None, None, vec![], None), Some(1.0), None, true));
    server.attach(knight, horse).unwrap();
    server.possess(connection, knight).unwrap();
    server.set_hidden(knight, true).unwrap();
    server.set_always_relevant(knight, true).unwrap();
    server.set_base(knight, Some(horse)).unwrap();
    server.set_instigator(knight, Some(lord)).unwrap();
    server.add_to_group(knight, GroupId(1)).unwrap();
    server.set_property_group(knight, Some(GroupId(2))).unwrap();
    server.set_priority(knight, 3.0).unwrap();
    server.set_frequency(knight, Some(5.0)).unwrap();
    server.set_switch(knight, Knight::CREST, false).unwrap();
    let links = (Some(horse), Some(lord), vec![GroupId(1)], Some(GroupId(2)));
    assert_eq!(read(server.world()), ([true; 4], links, Some(3.0), Some(5.0), false));
    server.despawn(knight).unwrap();
    assert_eq!(read(server.world()), ([false; 4], (None, None, vec![], None), None, None, false));
}
