//! The spine: state reaches clients whole and in order, within the budget, whatever the link does.

mod history;
mod sharing;

use std::collections::BTreeMap;
use std::time::Duration;

use repgraph::{Actor, ActorId, ClientEvent, Replicate, Schema, Vec3};
use repgraph_sim::{LinkConfig, Rig};

#[derive(Replicate, Clone, Debug, PartialEq)]
#[net(linger = 0)]
struct Walker {
    #[net(position, precision = 0.01)]
    position: Vec3,
    #[net(angle, bits = 8)]
    yaw: f32,
    health: u8,
    bag: Vec<u32>,
}

fn schema() -> Schema {
    Schema::builder().class::<Walker>().build().unwrap()
}

fn scatter(random: &mut fastrand::Rng) -> Walker {
    let position = Vec3::new(random.f32() - 0.5, random.f32() - 0.5, 0.0) * 400.0;
    Walker { position, yaw: random.f32() * 6.0, health: 100, bag: Vec::new() }
}

fn stir(rig: &mut Rig, actors: &mut [Actor], random: &mut fastrand::Rng) {
    for actor in actors {
        let step = Vec3::new(random.f32() - 0.5, random.f32() - 0.5, 0.0) * 4.0;
        match random.u32(..200) {
            0 => {
                rig.server.despawn(*actor).unwrap();
                *actor = rig.server.spawn(scatter(random)).unwrap();
            }
            1..5 => rig.server.set(*actor, Walker::HEALTH, random.u8(..)).unwrap(),
            5 => rig
                .server
                .update(*actor, Walker::BAG, |bag| bag.extend((0..random.u32(..200)).map(|_| random.u32(..))))
                .unwrap(),
            6..9 => rig.server.update(*actor, Walker::BAG, |bag| bag.retain(|_| random.u32(..20) != 0)).unwrap(),
            9..100 => rig.server.update(*actor, Walker::POSITION, |position| *position += step).unwrap(),
            _ => {}
        }
    }
}

fn states(rig: &Rig, actors: &[Actor]) -> BTreeMap<ActorId, Walker> {
    actors.iter().map(|&actor| (rig.id(actor), rig.server.world().read(actor).unwrap())).collect()
}

#[test]
fn clients_show_whole_states_in_order_and_converge() {
    let rough = LinkConfig::lossy(0.3).with_delay(Duration::from_millis(50)).with_duplicates(0.1);
    let links = [LinkConfig::perfect(), rough, rough.with_reordering(0.2, Duration::from_millis(70))];
    for (seed, (link, budget)) in
        links.into_iter().flat_map(|link| [None, Some(64_000), Some(6_000)].map(|budget| (link, budget))).enumerate()
    {
        let mut rig = Rig::with_config(schema(), |config| config.budget = budget);
        let mut random = fastrand::Rng::with_seed(seed as u64);
        rig.link = link;
        let player = rig.join();
        let mut actors: Vec<Actor> = (0..200).map(|_| rig.server.spawn(scatter(&mut random)).unwrap()).collect();
        let (mut history, mut shown) = (BTreeMap::new(), BTreeMap::new());
        for _ in 0..200 {
            stir(&mut rig, &mut actors, &mut random);
            history.insert(rig.server.world().tick(), states(&rig, &actors));
            rig.tick();
            for actor in rig.client(player).actors() {
                assert!(shown.insert(actor.id(), actor.tick()).is_none_or(|before| before <= actor.tick()));
                for tick in [actor.tick(), actor.confirmed_tick()] {
                    assert_eq!(actor.read().as_ref(), history[&tick].get(&actor.id()), "seed {seed}, tick {tick}");
                }
            }
        }
        rig.settle();
        actors.retain(|&actor| rig.server.world().position(actor).unwrap().length_squared() <= 150.0 * 150.0);
        let held: BTreeMap<_, _> =
            rig.client(player).actors().map(|actor| (actor.id(), actor.read().unwrap())).collect();
        assert_eq!(held, states(&rig, &actors), "seed {seed}");
        assert!(rig.take_events(player).iter().any(|event| matches!(event, ClientEvent::Removed(..))));
    }
}
