//! A class's settings, and those of one actor.

use repgraph::{ClientEvent, Replicate, Schema, Vec3};

use crate::common::{is_clean, on_each_link, on_each_link_with};

#[derive(Replicate)]
struct Plain {
    #[net(position)]
    position: Vec3,
    count: u64,
}

#[derive(Replicate)]
#[net(cull_distance = 500, priority = 3, frequency = 2)]
struct Tower {
    #[net(position)]
    position: Vec3,
}

#[derive(Replicate)]
struct Nowhere;

fn schema() -> Schema {
    Schema::builder().class::<Plain>().class::<Tower>().class::<Nowhere>().build().unwrap()
}

fn plain(distance: f32) -> Plain {
    Plain { position: Vec3::X * distance, count: 0 }
}

#[test]
fn a_class_has_its_settings_and_one_with_none_still_replicates() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let actors = [
            rig.server.spawn(plain(150.0)),
            rig.server.spawn(plain(151.0)),
            rig.server.spawn(Tower { position: Vec3::X * 500.0 }),
            rig.server.spawn(Nowhere),
        ];
        rig.settle();
        assert_eq!(actors.map(|actor| rig.holds(player, actor.unwrap())), [true, false, true, true]);
    });
    let tuning: Vec<_> =
        schema().classes().map(|class| (class.settings().priority, class.settings().frequency)).collect();
    assert_eq!(tuning, [(1.0, None), (3.0, Some(2.0)), (1.0, None)]);
}

#[test]
fn one_actors_cull_distance_takes_effect_on_the_next_tick() {
    on_each_link(&schema(), |rig| {
        let player = rig.join();
        let [changed, other] = [(); 2].map(|()| rig.server.spawn(plain(400.0)).unwrap());
        rig.settle();
        rig.server.set_cull_distance(changed, 450.0).unwrap();
        if is_clean(rig) {
            rig.tick()
        } else {
            rig.settle()
        }
        assert!(rig.holds(player, changed) && !rig.holds(player, other));
    });
}

/// How many updates each of two actors gets while both change on every tick, in a crowd that does too.
fn count_updates(budget: u32, tune: impl Fn(&mut repgraph::Server, repgraph::Actor), check: impl Fn(usize, usize)) {
    on_each_link_with(
        &schema(),
        |config| config.budget = Some(budget),
        |rig| {
            let (mut random, player) = (fastrand::Rng::with_seed(rig.seed), rig.join());
            let crowd = [(); 60].map(|()| rig.server.spawn(plain(1.0)).unwrap());
            rig.settle();
            tune(&mut rig.server, crowd[30]);
            for _ in 0..300 {
                rig.server.set_many(Plain::COUNT, crowd.map(|actor| (actor, random.u64(..)))).unwrap();
                rig.tick();
            }
            let events = rig.take_events(player);
            let updates = |actor| {
                let is_its =
                    |event: &&_| matches!(event, ClientEvent::Changed(notice, _) if notice.id == rig.id(actor));
                events.iter().filter(is_its).count()
            };
            check(updates(crowd[30]), updates(crowd[31]));
        },
    );
}

#[test]
fn one_actors_frequency_can_be_set() {
    count_updates(
        64_000,
        |server, actor| server.set_frequency(actor, Some(2.0)).unwrap(),
        |slowed, other| assert!((10..=21).contains(&slowed) && other > 120, "{slowed} against {other}"),
    );
}

#[test]
fn one_actors_priority_can_be_set() {
    count_updates(
        3_000,
        |server, actor| server.set_priority(actor, 8.0).unwrap(),
        |favoured, other| assert!(other > 0 && favoured > 3 * other, "{favoured} against {other}"),
    );
}
