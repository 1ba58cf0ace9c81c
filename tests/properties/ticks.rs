//! Which server tick a client's knowledge is from.

use std::collections::BTreeMap;

use repgraph::{Call, ClientEvent, Replicate, Schema, ServerEvent, Tick};

use crate::common::{is_clean, on_each_link, on_each_link_with};

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Clock {
    time: u64,
    log: Vec<u8>,
}

#[derive(Call)]
#[net(multicast)]
struct Chime;

#[derive(Call)]
#[net(server)]
struct Wind;

#[derive(Call)]
#[net(message)]
struct Hello;

fn schema() -> Schema {
    Schema::builder().class::<Clock>().call::<Chime>().call::<Wind>().call::<Hello>().build().unwrap()
}

#[test]
fn every_spawn_update_call_and_removal_has_its_tick() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        rig.take_events(player);
        let clock = rig.server.spawn(Clock::default()).unwrap();
        for step in 0..5 {
            let made = rig.server.world().tick();
            match step {
                0 => Ok(()),
                1 => rig.server.set(clock, Clock::TIME, 1),
                2 => rig.server.call(clock, Chime),
                3 => rig.server.send(rig.connection(player), Hello),
                _ => rig.server.despawn(clock),
            }
            .unwrap();
            rig.tick_until(|rig| !rig.peers[player].events.is_empty());
            let told = match &rig.take_events(player)[..] {
                [ClientEvent::Message { tick, .. }] => *tick,
                [event] => event.notice().unwrap().tick,
                events => panic!("{events:?}"),
            };
            // A state that is sent again is that of a later tick. A call keeps the tick that it was made in.
            let latest = if is_clean(rig) || step == 2 || step == 3 { made } else { rig.client(player).server_tick() };
            assert!((made..=latest).contains(&told), "step {step}: {told} against {made}");
            rig.settle();
        }
    });
}

#[test]
fn a_clients_call_carries_the_latest_tick_that_it_had() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let clock = rig.server.spawn(Clock::default()).unwrap();
        rig.server.set_owner(clock, rig.connection(player)).unwrap();
        rig.settle();
        rig.run(40);
        let (id, had) = (rig.id(clock), rig.client(player).server_tick());
        rig.peers[player].client.call(id, Wind).unwrap();
        rig.peers[player].client.send(Hello).unwrap();
        rig.peers[player].is_stalled = true;
        rig.run(40);
        rig.peers[player].is_stalled = false;
        rig.settle();
        let [_, ServerEvent::Call { tick: call, .. }, ServerEvent::Message { tick: message, .. }] = rig.events[..]
        else {
            panic!("{:?}", rig.events)
        };
        assert_eq!((call, message), (had, had));
    });
}

#[test]
fn an_actor_that_does_not_change_is_confirmed_as_time_goes_on() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let [still, busy] = [(); 2].map(|()| rig.server.spawn(Clock::default()).unwrap());
        rig.settle();
        let ticks = |rig: &repgraph_sim::Rig| {
            rig.client(player).actor(rig.id(still)).map(|actor| (actor.tick(), actor.confirmed_tick())).unwrap()
        };
        let (updated, start) = (ticks(rig).0, rig.server.world().tick());
        rig.run(300);
        assert!(ticks(rig).0 == updated && ticks(rig).1 > Tick(start.0 + 150), "by keep-alives: {:?}", ticks(rig));
        for time in 1..100 {
            rig.server.set(busy, Clock::TIME, time).unwrap();
            rig.tick();
            assert!(!is_clean(rig) || ticks(rig) == (updated, rig.client(player).server_tick()));
        }
    });
}

#[test]
fn a_confirmed_tick_is_never_wrong_whatever_holds_an_update_back() {
    for (budget, frequency) in [(64_000, None), (64_000, Some(3.0)), (3_000, None)] {
        let classes = Schema::builder().class_with::<Clock>(|class| class.frequency = frequency);
        on_each_link_with(
            &classes.call::<Chime>().build().unwrap(),
            |config| config.budget = Some(budget),
            |rig| {
                let (mut random, player) = (fastrand::Rng::with_seed(rig.seed), rig.join());
                let mut clocks = [(); 20].map(|()| rig.server.spawn(Clock::default()).unwrap());
                let (mut history, mut confirmations) = (BTreeMap::new(), 0);
                for turn in 0..600 {
                    let clock = &mut clocks[random.usize(..20)];
                    match random.u8(..80) {
                        0 => rig.server.set(*clock, Clock::LOG, vec![turn as u8; 1500]).unwrap(),
                        1..4 => *clock = rig.server.despawn(*clock).and(rig.server.spawn(Clock::default())).unwrap(),
                        4..8 => rig.server.call(*clock, Chime).unwrap(),
                        8..50 => rig.server.set(*clock, Clock::TIME, turn).unwrap(),
                        _ => {}
                    }
                    let world = rig.server.world();
                    history.extend(
                        clocks.map(|clock| ((world.tick(), rig.id(clock)), world.read::<Clock>(clock).unwrap())),
                    );
                    rig.tick();
                    for actor in rig.client(player).actors().filter(|actor| actor.confirmed_tick() > actor.tick()) {
                        let truth = history.get(&(actor.confirmed_tick(), actor.id()));
                        assert!(actor.read().as_ref() == truth, "{actor:?}, confirmed at {}", actor.confirmed_tick());
                        confirmations += 1;
                    }
                }
                assert!(confirmations > 100, "{confirmations}");
            },
        );
    }
}
