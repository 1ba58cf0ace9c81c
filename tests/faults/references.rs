//! Actors that refer to, or hang on, ones that are not there yet.

use std::time::Duration;

use repgraph::RemoveReason::NotRelevant;
use repgraph::{Actor, ClientEvent, Dormancy, Vec3};
use repgraph_sim::{LinkConfig, Rig};

use crate::fixture::{FAR, Scenario, Seen, Unit, noise, schema, with_unit};

/// Whether a unit's field, and the first element of its list, resolve on a client.
fn resolves(rig: &Rig, player: usize, unit: Actor) -> [bool; 2] {
    let unit = rig.shown(player, unit).unwrap();
    [Some(unit.friend), unit.friends.first().copied()]
        .map(|to| to.and_then(|to| rig.client(player).resolve(to)).is_some())
}

#[test]
fn a_reference_resolves_each_time_that_its_target_returns() {
    for dormancy in [Dormancy::Awake, Dormancy::All] {
        for places @ [in_field, in_list] in [[true, false], [false, true], [true, true]] {
            let (mut rig, player, target) = with_unit(|class| class.dormancy = dormancy);
            let to = rig.id(target).into();
            let (friend, friends) = (if in_field { to } else { Default::default() }, vec![to; in_list.into()]);
            let holder = rig.server.spawn(Unit { friend, friends, ..Unit::default() }).unwrap();
            rig.settle();
            rig.take_events(player);
            for _ in 0..3 {
                rig.server.set_position(target, FAR).unwrap();
                rig.settle();
                assert_eq!(rig.seen(player), [Seen::Removed(NotRelevant), Seen::Unresolved]);
                assert_eq!(resolves(&rig, player, holder), [false; 2]);
                rig.server.set_position(target, Vec3::ZERO).unwrap();
                rig.settle();
                assert_eq!(rig.seen(player), [Seen::Spawned, Seen::Resolved]);
                assert_eq!(resolves(&rig, player, holder), places);
            }
        }
    }
}

#[test]
fn two_actors_that_refer_to_each_other_resolve_whichever_spawn_is_lost() {
    for lost in 0..2 {
        let mut rig = Rig::with_config(schema(), |config| config.budget = None);
        let player = rig.join();
        let pair = [(); 2].map(|()| rig.server.spawn(Unit { cargo: noise(800), ..Unit::default() }).unwrap());
        for (from, to) in [(pair[0], rig.id(pair[1])), (pair[1], rig.id(pair[0]))] {
            rig.server.set(from, Unit::FRIEND, to.into()).unwrap();
            rig.server.set(from, Unit::FRIENDS, vec![to.into()]).unwrap();
        }
        let mut spawns = rig.tick_and_hold(player);
        assert_eq!(spawns.len(), 2);
        spawns.remove(lost);
        rig.release(player, &spawns);
        rig.tick_clients();
        assert_eq!(rig.client(player).len(), 1);
        rig.assert_converges(player, &pair);
        assert_eq!(pair.map(|unit| resolves(&rig, player, unit)), [[true; 2]; 2]);
        assert_eq!(rig.seen(player), [Seen::Spawned, Seen::Spawned, Seen::Resolved]);
    }
}

#[test]
fn no_child_is_shown_without_its_parent_on_a_thin_and_lossy_link() {
    for seed in 0..30 {
        let mut rig = Rig::with_config(schema(), |config| config.budget = Some(3000));
        let link = LinkConfig::lossy(0.3).with_delay(Duration::from_millis(40));
        (rig.seed, rig.link) = (seed, link.with_reordering(0.2, Duration::from_millis(80)));
        // A whole chain fits in a datagram, or one link does, or not even that.
        let (cargo, mut chains) = ([0, 700, 1500][seed as usize % 3], Vec::new());
        for _ in 0..5 {
            let chain @ [leaf, middle, root] =
                [(); 3].map(|()| rig.server.spawn(Unit { cargo: noise(cargo), ..Unit::default() }).unwrap());
            rig.server.attach(leaf, middle).unwrap();
            rig.server.attach(middle, root).unwrap();
            rig.server.set_priority(leaf, 100.0).unwrap();
            chain.iter().filter(|_| seed % 2 == 1).for_each(|&it| rig.server.set_dormancy(it, Dormancy::All).unwrap());
            chains.push(chain);
        }
        let player = rig.join();
        rig.tick_until(|rig| rig.client(player).len() == 15);
        rig.assert_converges(player, chains.as_flattened());
        rig.look_from(player, FAR);
        rig.assert_converges(player, &[]);

        let events = rig.take_events(player);
        for chain in chains {
            let ids = chain.map(|unit| rig.id(unit));
            let steps =
                events.iter().filter(|event| matches!(event, ClientEvent::Spawned(_) | ClientEvent::Removed(..)));
            let order: Vec<_> =
                steps.filter_map(|event| ids.iter().position(|&id| id == event.notice().unwrap().id)).collect();
            assert_eq!(order, [2, 1, 0, 0, 1, 2], "seed {seed}");
        }
    }
}
