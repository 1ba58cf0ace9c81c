//! The nodes that hold their actors on the client all the time, and update some of them each tick.

use repgraph::Wait;
use repgraph::graph::{FrequencyBuckets, RateLimiter, SpatialFrequency, ZonePeriods};

use super::*;

/// Writes every token on every tick, and gives those that the client then has up to date, by their place in `tokens`.
fn updates(rig: &mut Rig, tokens: &[Actor], ticks: usize) -> Vec<Vec<usize>> {
    let one_tick = |_| {
        let mark = rig.server.world().tick().0 as u32;
        rig.server.set_many(Token::MARK, tokens.iter().map(|&token| (token, mark))).unwrap();
        rig.tick();
        let shown = |&at: &usize| rig.client(ME).get(rig.id(tokens[at]), Token::MARK).expect("it stays on the client");
        (0..tokens.len()).filter(|at| shown(at) == mark).collect()
    };
    (0..ticks).map(one_tick).collect()
}

fn spawn_settled(rig: &mut Rig, places: impl IntoIterator<Item = Vec3>) -> Vec<Actor> {
    let tokens = places.into_iter().map(|place| token(rig, place)).collect();
    rig.settle();
    tokens
}

fn assert_each_once(ticks: &[Vec<usize>], count: usize) {
    let mut all = ticks.concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..count));
}

#[test]
fn buckets_are_even_and_update_each_actor_once_a_round_even_after_removals() {
    let mut rig = routing_tokens(FrequencyBuckets::new(4));
    let mut tokens = spawn_settled(&mut rig, [FAR; 42]);
    for _ in 0..3 {
        let ticks = updates(&mut rig, &tokens, 12);
        ticks.windows(4).for_each(|round| assert_each_once(round, tokens.len()));
        assert!(ticks.iter().all(|tick| tick.len().abs_diff(tokens.len() / 4) <= 1));
        tokens.drain(..13).for_each(|token| rig.server.despawn(token).unwrap());
        rig.settle();
    }
}

#[test]
fn a_rate_limiter_updates_a_fixed_number_each_tick_in_rotation() {
    let mut rig = routing_tokens(RateLimiter::new(5));
    let tokens = spawn_settled(&mut rig, [FAR; 100]);
    let ticks = updates(&mut rig, &tokens, 50);
    assert!(ticks.iter().all(|tick| tick.len() == 5));
    ticks.windows(20).for_each(|round| assert_each_once(round, 100));
}

#[test]
fn an_always_relevant_class_is_paced_by_the_node_that_it_is_routed_to() {
    let (mut rig, _) = routing::<Score, _>(RateLimiter::new(1));
    let scores = [(); 10].map(|()| rig.server.spawn(Score { kills: 0 }).unwrap());
    rig.settle();
    rig.server.set_many(Score::KILLS, scores.map(|score| (score, 1))).unwrap();
    for expected in 1..=10 {
        rig.tick();
        assert_eq!(rig.client(ME).actors().filter_map(|score| score.get(Score::KILLS)).sum::<u32>(), expected);
    }
}

#[test]
fn spawns_removals_forced_updates_and_the_owner_do_not_wait_for_a_turn() {
    let mut rig = routing_tokens(RateLimiter::new(1));
    let tokens = [(); 50].map(|()| token(&mut rig, FAR));
    assert_eq!(sees(&mut rig, tokens), [true; 50]);
    let [.., waiting, forced, owned, gone] = tokens;
    rig.server.set_owner(owned, rig.connection(ME)).unwrap();
    rig.settle();
    rig.server.set_many(Token::MARK, [waiting, forced, owned].map(|token| (token, 1))).unwrap();
    rig.server.force_update(forced).unwrap();
    rig.server.despawn(gone).unwrap();
    rig.tick();
    let marks = [waiting, forced, owned].map(|token| rig.client(ME).get(rig.id(token), Token::MARK).unwrap());
    assert_eq!((marks, rig.client(ME).len()), ([0, 1, 1], 49));
    assert_eq!(rig.server.explain(rig.connection(ME), waiting).unwrap().wait, Some(Wait::Frequency));
    rig.settle();
    assert_eq!(rig.client(ME).get(rig.id(waiting), Token::MARK), Some(1));
}

#[test]
fn spatial_frequency_goes_by_distance_and_zone() {
    let mut rig = routing_tokens(SpatialFrequency::new(ZonePeriods::default()));
    move_viewer(&mut rig, Vec3::ZERO);
    let (ahead, side, behind) = (Vec3::X, Vec3::Y, -Vec3::X);
    let periods = [(ahead, 1), (side, 1), (behind, 2), (ahead * 150.0, 4), (side * 150.0, 8), (behind * 150.0, 16)];
    let tokens = spawn_settled(&mut rig, periods.map(|(place, _)| place));
    let all = updates(&mut rig, &tokens, 64).concat();
    for (at, (place, period)) in periods.into_iter().enumerate() {
        assert_eq!(all.iter().filter(|&&updated| updated == at).count(), 64 / period, "at {place}");
    }
    rig.server.set_position(tokens[0], FAR).unwrap();
    assert_eq!(sees(&mut rig, [tokens[0], tokens[5]]), [false, true]);
}

#[test]
fn spatial_frequency_spreads_the_load_over_ticks() {
    let mut rig = routing_tokens(SpatialFrequency::new(ZonePeriods::default()));
    move_viewer(&mut rig, Vec3::ZERO);
    let tokens = spawn_settled(&mut rig, [-Vec3::X * 150.0; 320]);
    let ticks = updates(&mut rig, &tokens, 16);
    assert_each_once(&ticks, 320);
    assert!(ticks.iter().all(|tick| (17..=23).contains(&tick.len())), "{ticks:?}");
}
