//! Who sees a property, and what happens when that changes.

use repgraph::{Actor, ClientEvent, GroupId, Property, Replicate, Role, Schema};
use repgraph_sim::Rig;

use crate::common::on_each_link;
use crate::{seen, settle_to_one_change};

const RED: GroupId = GroupId(1);
const BLUE: GroupId = GroupId(2);

#[derive(Replicate, Clone, Debug, Default, PartialEq)]
struct Spy {
    always: u32,
    #[net(condition = initial_only)]
    initial: u32,
    #[net(condition = owner_only)]
    owner: u32,
    #[net(condition = skip_owner)]
    others: u32,
    #[net(condition = simulated_only)]
    simulated: u32,
    #[net(condition = autonomous_only)]
    autonomous: u32,
    #[net(condition = initial_or_owner)]
    initial_or_owner: u32,
    #[net(condition = switch)]
    switched: u32,
    #[net(condition = group)]
    team: u32,
    #[net(condition = owner_only)]
    notes: Vec<u32>,
}

const NUMBERS: [Property<Spy, u32>; 9] = [
    Spy::ALWAYS,
    Spy::INITIAL,
    Spy::OWNER,
    Spy::OTHERS,
    Spy::SIMULATED,
    Spy::AUTONOMOUS,
    Spy::INITIAL_OR_OWNER,
    Spy::SWITCHED,
    Spy::TEAM,
];

fn schema() -> Schema {
    Schema::builder().class::<Spy>().build().unwrap()
}

fn set_all(rig: &mut Rig, spy: Actor, value: u32) {
    NUMBERS.into_iter().for_each(|property| rig.server.set(spy, property, value).unwrap());
}

/// A spy whose every number is 1.
fn spawn_spy(rig: &mut Rig) -> Actor {
    let spy = rig.server.spawn(Spy::default()).unwrap();
    set_all(rig, spy, 1);
    spy
}

fn numbers(rig: &Rig, peer: usize, spy: Actor) -> [u32; 9] {
    NUMBERS.map(|property| rig.client(peer).get(rig.id(spy), property).unwrap())
}

#[test]
fn each_condition_reaches_those_who_meet_it_and_nobody_else() {
    on_each_link(&schema(), |rig| {
        let [player, mate, enemy] = [(); 3].map(|()| rig.join());
        let (pawn, turret) = (spawn_spy(rig), spawn_spy(rig));
        rig.server.possess(rig.connection(player), pawn).unwrap();
        rig.server.set_owner(turret, pawn).unwrap();
        rig.server.set_property_group(pawn, Some(RED)).unwrap();
        rig.server.subscribe(rig.connection(mate), RED).unwrap();
        rig.server.subscribe(rig.connection(enemy), BLUE).unwrap();
        for now in [1, 2] {
            set_all(rig, pawn, now);
            set_all(rig, turret, now);
            rig.settle();
            assert_eq!(numbers(rig, player, pawn), [now, 1, now, 0, 0, now, now, now, 0]);
            assert_eq!(numbers(rig, player, turret), [now, 1, now, 0, now, 0, now, now, 0]);
            assert_eq!(numbers(rig, mate, pawn), [now, 1, 0, now, now, 0, 1, now, now]);
            assert_eq!(numbers(rig, enemy, pawn), [now, 1, 0, now, now, 0, 1, now, 0]);
        }
        let latecomer = rig.join();
        rig.settle();
        assert_eq!(numbers(rig, latecomer, pawn), [2, 2, 0, 2, 2, 0, 2, 2, 0]);
    });
}

#[test]
fn a_new_owner_gets_the_values_with_no_write_and_the_old_one_gets_the_defaults() {
    on_each_link(&schema(), |rig| {
        let [old, new] = [(); 2].map(|()| rig.join());
        let spy = spawn_spy(rig);
        rig.server.possess(rig.connection(old), spy).unwrap();
        rig.settle();
        set_all(rig, spy, 2);
        rig.server.set(spy, Spy::NOTES, vec![4, 5]).unwrap();
        rig.settle();
        rig.take_events(old);

        rig.server.possess(rig.connection(new), spy).unwrap();
        let lost = settle_to_one_change(rig, old);
        assert_eq!((lost.old(Spy::OWNER), lost.value(Spy::OWNER)), (Some(2), Some(0)));
        assert_eq!((lost.old(Spy::NOTES), lost.value(Spy::NOTES)), (Some(vec![4, 5]), Some(vec![])));
        assert_eq!(numbers(rig, old, spy), [2, 1, 0, 2, 2, 0, 2, 2, 0]);
        assert_eq!(numbers(rig, new, spy), [2, 1, 2, 0, 0, 2, 2, 2, 0]);
        assert_eq!(seen::<Spy>(rig, new, spy).notes, [4, 5]);
    });
}

#[test]
fn a_switch_hides_a_property_of_one_actor_and_brings_back_its_current_value() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let (spy, other) = (spawn_spy(rig), spawn_spy(rig));
        rig.settle();
        rig.server.set_switch(spy, Spy::SWITCHED, false).unwrap();
        rig.server.set(spy, Spy::SWITCHED, 2).unwrap();
        assert_eq!(settle_to_one_change(rig, player).old(Spy::SWITCHED), Some(1));
        assert_eq!([spy, other].map(|actor| seen::<Spy>(rig, player, actor).switched), [0, 1]);
        rig.server.set_switch(spy, Spy::SWITCHED, true).unwrap();
        assert_eq!(settle_to_one_change(rig, player).value(Spy::SWITCHED), Some(2));
        assert!(rig.server.set_switch(spy, Spy::ALWAYS, false).unwrap_err().to_string().contains("condition = switch"));
    });
}

#[test]
fn a_team_property_follows_the_subscription_and_the_actors_team() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let (spy, connection) = (spawn_spy(rig), rig.connection(player));
        rig.server.set_property_group(spy, Some(RED)).unwrap();
        rig.settle();
        rig.server.subscribe(connection, RED).unwrap();
        assert_eq!(settle_to_one_change(rig, player).value(Spy::TEAM), Some(1));
        rig.server.set_property_group(spy, Some(BLUE)).unwrap();
        assert_eq!(settle_to_one_change(rig, player).value(Spy::TEAM), Some(0));
        rig.server.subscribe(connection, BLUE).unwrap();
        assert_eq!(settle_to_one_change(rig, player).value(Spy::TEAM), Some(1));
        rig.server.unsubscribe(connection, BLUE).unwrap();
        assert_eq!(settle_to_one_change(rig, player).value(Spy::TEAM), Some(0));
    });
}

#[test]
fn an_initial_value_never_changes_while_the_actor_is_held() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let spy = spawn_spy(rig);
        for turn in 2..60 {
            set_all(rig, spy, turn);
            rig.server.set_switch(spy, Spy::SWITCHED, turn % 8 < 4).unwrap();
            rig.tick();
        }
        rig.settle();
        let events = rig.take_events(player);
        let changes_it = |event: &_| matches!(event, ClientEvent::Changed(_, change) if change.has(Spy::INITIAL));
        assert!(!events.iter().any(changes_it), "{events:?}");
    });
}

#[test]
fn a_standing_that_changes_faster_than_the_round_trip_always_shows_as_one_ticks_view() {
    on_each_link(&schema(), |rig| {
        let (mut random, player) = (fastrand::Rng::with_seed(rig.seed), rig.join());
        let (spy, connection) = (spawn_spy(rig), rig.connection(player));
        rig.server.set_property_group(spy, Some(RED)).unwrap();
        let (mut owns, mut possesses, mut in_team, mut is_on) = (false, false, false, true);
        let mut views = std::collections::BTreeMap::new();
        for turn in 0..600 {
            let server = &mut rig.server;
            match if turn < 500 { random.u8(..16) } else { u8::MAX } {
                0 => (owns, possesses) = server.possess(connection, spy).map(|()| (true, true)).unwrap(),
                1 => owns = server.set_owner(spy, connection).map(|()| true).unwrap(),
                2 | 3 => (owns, possesses) = server.unpossess(spy).map(|()| (false, false)).unwrap(),
                4 => in_team = server.subscribe(connection, RED).map(|()| true).unwrap(),
                5 => in_team = server.unsubscribe(connection, RED).map(|()| false).unwrap(),
                6 => is_on = server.set_switch(spy, Spy::SWITCHED, !is_on).map(|()| !is_on).unwrap(),
                7..10 => server.update(spy, Spy::NOTES, |notes| notes.push(turn)).unwrap(),
                10 => server.update(spy, Spy::NOTES, |notes| notes.retain(|note| note % 2 == turn % 2)).unwrap(),
                11..16 => server.set(spy, NUMBERS[[0, 2, 3, 4, 5, 7, 8][random.usize(..7)]], turn).unwrap(),
                _ => {}
            }
            let (all, only) = (server.world().read::<Spy>(spy).unwrap(), |is: bool, value| value * u32::from(is));
            let view = Spy {
                owner: only(owns, all.owner),
                others: only(!owns, all.others),
                simulated: only(!possesses, all.simulated),
                autonomous: only(possesses, all.autonomous),
                switched: only(is_on, all.switched),
                team: only(in_team, all.team),
                notes: if owns { all.notes } else { Vec::new() },
                ..all
            };
            views.insert(server.world().tick(), (view, owns, possesses));
            rig.tick();
            if let Some(replica) = rig.client(player).actor(rig.id(spy)) {
                let shown = (replica.read().unwrap(), replica.is_owned(), replica.role() == Role::Autonomous);
                assert_eq!(shown, views[&replica.tick()]);
                assert_eq!(shown, views[&replica.confirmed_tick()], "at its confirmed tick");
            }
        }
        assert_eq!(seen::<Spy>(rig, player, spy), views.values().last().unwrap().0);
    });
}
