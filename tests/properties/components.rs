//! Components are shared between classes, come and go, and are part of the actor's whole state.

use repgraph::{Error, Replicate, Schema};

use crate::common::on_each_link;
use crate::{seen, settle_to_one_change};

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Health {
    points: u32,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Glow {
    hue: u8,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Shield {
    charge: u32,
    runes: Vec<u16>,
    #[net(component)]
    glow: Option<Glow>,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Knight {
    level: u32,
    #[net(component)]
    shield: Option<Shield>,
    #[net(component)]
    health: Health,
}

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Gate {
    #[net(component)]
    health: Health,
    open: bool,
}

fn schema() -> Schema {
    Schema::builder().class::<Knight>().class::<Gate>().build().unwrap()
}

#[test]
fn a_components_accessors_work_on_every_class_that_has_it() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let (knight, gate) = (rig.server.spawn(Knight::default()).unwrap(), rig.server.spawn(Gate::default()).unwrap());
        rig.settle();
        rig.server.set_many(Health::POINTS, [(knight, 10), (gate, 20)]).unwrap();
        rig.settle();
        assert_eq!(
            [knight, gate].map(|actor| rig.client(player).get(rig.id(actor), Health::POINTS)),
            [Some(10), Some(20)]
        );
        assert_eq!(seen::<Knight>(rig, player, knight), Knight { health: Health { points: 10 }, ..Knight::default() });
        assert_eq!(seen::<Gate>(rig, player, gate), Gate { health: Health { points: 20 }, open: false });
    });
}

#[test]
fn an_optional_component_is_inserted_and_removed_with_notices() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let knight = rig.server.spawn(Knight::default()).unwrap();
        rig.settle();
        assert_eq!(rig.client(player).get(rig.id(knight), Shield::CHARGE), None);

        let shield = Shield { charge: 5, runes: vec![1, 2], glow: Some(Glow { hue: 9 }) };
        rig.server.write(knight, shield.clone()).unwrap();
        let change = settle_to_one_change(rig, player);
        assert!(change.inserted::<Shield>() && change.inserted::<Glow>() && !change.inserted::<Health>());
        assert_eq!(seen::<Shield>(rig, player, knight), shield);

        assert_eq!([(); 2].map(|()| rig.server.remove_component::<Shield>(knight)), [Ok(true), Ok(false)]);
        assert_eq!(settle_to_one_change(rig, player).removed::<Shield>(), Some(shield));
        assert_eq!(seen::<Knight>(rig, player, knight), Knight::default());

        rig.server.write(knight, Shield::default()).unwrap();
        assert!(settle_to_one_change(rig, player).inserted::<Shield>(), "though every value is the default");
        assert_eq!(seen::<Shield>(rig, player, knight), Shield::default());
    });
}

#[test]
fn a_component_that_is_not_there_is_an_error() {
    on_each_link(&schema(), |rig| {
        let (knight, gate) = (rig.server.spawn(Knight::default()).unwrap(), rig.server.spawn(Gate::default()).unwrap());
        assert!(matches!(rig.server.set(knight, Shield::CHARGE, 1), Err(Error::Missing { .. })));
        assert!(matches!(rig.server.write(knight, Glow::default()), Err(Error::Missing { .. })));
        assert!(matches!(rig.server.write(gate, Shield::default()), Err(Error::Missing { .. })));
        assert!(
            rig.server.remove_component::<Health>(gate).unwrap_err().to_string().contains("declare it as an Option")
        );
        assert_eq!(rig.server.world().read(knight), Ok(Knight::default()));
    });
}

#[test]
fn components_that_come_and_go_are_part_of_one_whole_state() {
    on_each_link(&schema(), |rig| {
        let (mut random, player) = (fastrand::Rng::with_seed(rig.seed), rig.join());
        let knight = rig.server.spawn(Knight::default()).unwrap();
        rig.settle();
        let mut history = vec![Knight::default()];
        for level in 1..400 {
            rig.server.set(knight, Knight::LEVEL, level).unwrap();
            rig.server.set(knight, Health::POINTS, level).unwrap();
            for _ in 0..random.u8(..3) {
                let shield = Shield { charge: random.u32(..2), runes: vec![7; random.usize(..3)], glow: None };
                match (random.u8(..5), rig.server.world().has::<Shield>(knight)) {
                    (0, _) => drop(rig.server.remove_component::<Shield>(knight).unwrap()),
                    (1, true) => rig.server.write(knight, Glow { hue: random.u8(..2) }).unwrap(),
                    (2, true) => rig.server.update(knight, Shield::RUNES, |runes| runes.push(level as u16)).unwrap(),
                    (3, _) => rig.server.write(knight, shield).unwrap(),
                    _ => {}
                }
            }
            history.push(rig.server.world().read(knight).unwrap());
            rig.tick();
            let shown: Knight = seen(rig, player, knight);
            assert_eq!(shown, history[shown.level as usize]);
        }
        rig.settle();
        assert_eq!(&seen::<Knight>(rig, player, knight), history.last().unwrap());
    });
}

#[test]
fn a_component_is_quantized_on_its_own() {
    #[derive(Replicate, Debug, PartialEq)]
    struct Heat {
        #[net(precision = 0.5)]
        degrees: f32,
    }
    #[derive(Replicate)]
    struct Oven {
        size: f32,
        #[net(component)]
        heat: Option<Heat>,
    }
    let own = Schema::builder().class::<Gate>().class::<Oven>().build().unwrap();
    assert_eq!(own.quantize(&Heat { degrees: 1.4 }).unwrap(), Heat { degrees: 1.5 });
    assert!(matches!(schema().quantize(&Heat { degrees: 1.4 }), Err(Error::NotInSchema(_))));
}
