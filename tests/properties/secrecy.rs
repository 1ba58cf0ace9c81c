//! Two runs that differ only in the values, number and timing of hidden writes send an enemy the same bytes.

use fastrand::Rng;
use repgraph::{Actor, ActorRef, Call, ClassSettings, Dormancy, GroupId, Replicate, Schema, Vec3, Viewer};
use repgraph_sim::Rig;

use crate::common::on_each_link_with;

const RED: GroupId = GroupId(1);

#[derive(Replicate, Clone, Default)]
struct Soldier {
    #[net(position, precision = 0.01)]
    position: Vec3,
    health: u8,
    radio: ActorRef,
    #[net(condition = owner_only)]
    ammo: u32,
    #[net(condition = owner_only)]
    bag: Vec<u32>,
    #[net(condition = autonomous_only)]
    recoil: f32,
    #[net(condition = group)]
    plan: String,
    #[net(condition = switch)]
    disguise: u64,
}

#[derive(Replicate, Clone, Default)]
#[net(owner_only)]
struct Radio {
    frequency: u32,
}

#[derive(Call)]
#[net(client)]
struct Whisper(u32);

#[derive(Call)]
#[net(multicast)]
struct Crackle(u32);

#[derive(Call)]
#[net(multicast, after_state)]
struct Shout;

fn write_a_secret(rig: &mut Rig, (soldier, radio): (Actor, Actor), random: &mut Rng) {
    let (server, value) = (&mut rig.server, random.u32(..) >> random.u32(..32));
    match random.u8(..9) {
        0 => server.set(soldier, Soldier::AMMO, value),
        1 => server.update(soldier, Soldier::BAG, |bag| bag.extend((0..value % 50).map(|_| random.u32(..)))),
        2 => server.set(soldier, Soldier::RECOIL, random.f32()),
        3 => server.set(soldier, Soldier::PLAN, "x".repeat(value as usize % 2000)),
        4 => server.set(soldier, Soldier::DISGUISE, value.into()),
        5 => server.set(radio, Radio::FREQUENCY, value),
        6 => server.call(soldier, Whisper(value)),
        7 => server.call(radio, Crackle(value)),
        _ => server.update(soldier, Soldier::BAG, Vec::clear),
    }
    .unwrap();
}

/// What the owner and the enemy are sent in each tick, on each link. Only the secrets depend on `secret_seed`.
fn record(schema: &Schema, budget: u32, secret_seed: u64, secrets_a_tick: u32) -> [Vec<Vec<Vec<u8>>>; 2] {
    let mut sent = [Vec::new(), Vec::new()];
    on_each_link_with(
        schema,
        |config| config.budget = Some(budget),
        |rig| {
            let (mut public, mut secret) = (Rng::with_seed(rig.seed), Rng::with_seed(secret_seed));
            let [owner, enemy] = [(); 2].map(|()| rig.join());
            rig.server.subscribe(rig.connection(owner), RED).unwrap();
            let enlist = |_| {
                let radio = rig.server.spawn(Radio { frequency: secret.u32(..) }).unwrap();
                let recruit = Soldier { ammo: secret.u32(..), radio: rig.id(radio).into(), ..Soldier::default() };
                let soldier = rig.server.spawn(recruit).unwrap();
                rig.server.possess(rig.connection(owner), soldier).unwrap();
                rig.server.set_owner(radio, soldier).unwrap();
                rig.server.set_property_group(soldier, Some(RED)).unwrap();
                rig.server.set_switch(soldier, Soldier::DISGUISE, false).unwrap();
                (soldier, radio)
            };
            let squad: Vec<_> = (0..30).map(enlist).collect();
            // Watching a pawn must reveal no more than standing near it.
            rig.server.set_viewers(rig.connection(enemy), &[Viewer::following(squad[0].0)]).unwrap();
            for turn in 0..300 {
                // The quiet spells let actors sleep, and baselines grow old.
                for _ in 0..if turn % 150 < 60 { 20 } else { 0 } {
                    let soldier = squad[public.usize(..squad.len())].0;
                    match public.u8(..40) {
                        0 => rig.server.call(soldier, Shout),
                        1..10 => rig.server.set(soldier, Soldier::HEALTH, public.u8(..)),
                        _ => rig.server.set_position(soldier, [public.f32() * 130.0, public.f32() * 130.0, 0.0]),
                    }
                    .unwrap();
                }
                for _ in 0..secret.u32(..=secrets_a_tick) {
                    write_a_secret(rig, squad[secret.usize(..squad.len())], &mut secret);
                }
                rig.tick();
                sent[0].push(rig.peers[owner].last_sent.clone());
                sent[1].push(rig.peers[enemy].last_sent.clone());
            }
            assert!(rig.holds(enemy, squad[0].0) && !rig.holds(enemy, squad[0].1));
        },
    );
    sent
}

fn prove_secrecy(budget: u32, tune: impl FnOnce(&mut ClassSettings)) {
    let classes = Schema::builder().class_with::<Soldier>(tune).class::<Radio>();
    let schema = classes.call::<Whisper>().call::<Crackle>().call::<Shout>().build().unwrap();
    let [owner, enemy] = record(&schema, budget, 1, 0);
    for (seed, secrets_a_tick) in [(2, 1), (3, 12)] {
        let [other_owner, other_enemy] = record(&schema, budget, seed, secrets_a_tick);
        assert!(owner != other_owner, "the owner is told the secrets");
        assert_eq!(enemy.iter().zip(&other_enemy).position(|(a, b)| a != b), None, "the first tick that differs");
    }
}

#[test]
fn hidden_writes_leave_no_trace_in_an_enemys_datagrams() {
    prove_secrecy(64_000, |_| ());
}

#[test]
fn hidden_writes_leave_no_trace_in_how_a_tight_budget_is_spent() {
    prove_secrecy(2_000, |_| ());
}

#[test]
fn hidden_writes_leave_no_trace_in_the_pace_of_updates() {
    prove_secrecy(64_000, |class| class.frequency = Some(4.0));
}

#[test]
fn hidden_writes_leave_no_trace_in_when_an_actor_sleeps() {
    prove_secrecy(64_000, |class| class.dormancy = Dormancy::All);
}

#[test]
fn hidden_writes_leave_no_trace_in_which_actors_are_kept() {
    prove_secrecy(3_000, |class| (class.dormancy, class.keep) = (Dormancy::All, true));
}
