//! Many actors on one timeline: their delays, their first and last moves, and what carries them.

use std::collections::BTreeSet;

use repgraph::glam::DVec3;
use repgraph::{ActorId, Call, ClientEvent, Tick};

use crate::*;

#[derive(Call)]
#[net(multicast)]
struct Honk;

/// Any number of drones, and one client that polls and draws several times in each tick.
struct Scene {
    rig: Rig,
}

/// What the client had in one frame.
struct Shot<'a> {
    client: &'a Client,
    events: Vec<ClientEvent>,
}

impl Shot<'_> {
    fn x(&self, id: ActorId) -> Option<f32> {
        self.client.sample_position(id).map(|position| position.x as f32)
    }
}

impl Scene {
    fn new(hold_events: bool) -> Self {
        Self::with_class(hold_events, None)
    }

    fn with_class(hold_events: bool, frequency: Option<f32>) -> Self {
        let schema =
            Schema::builder().class_with::<Drone>(|class| class.frequency = frequency).call::<Honk>().build().unwrap();
        let mut rig = Rig::new(schema.clone());
        rig.link = LinkConfig::perfect().with_delay(ms(40));
        let mut config = rig.client_config();
        config.hold_events = hold_events;
        rig.connect(Client::new(schema, config).unwrap());
        let mut scene = Self { rig };
        let (metronome, _) = scene.spawn(0.0, None);
        scene.film(60, |rig| step(rig, metronome), |_| ());
        scene.rig.server.despawn(metronome).unwrap();
        scene.film(30, |_| (), |_| ());
        scene
    }

    fn spawn(&mut self, x: f32, frequency: Option<f32>) -> (Actor, ActorId) {
        let actor = self.rig.server.spawn(Drone { position: Vec3::X * x, ..Drone::default() }).unwrap();
        self.rig.server.set_frequency(actor, frequency).unwrap();
        (actor, self.rig.id(actor))
    }

    fn film<T>(&mut self, ticks: usize, mut play: impl FnMut(&mut Rig), mut draw: impl FnMut(Shot) -> T) -> Vec<T> {
        let (rig, mut frames) = (&mut self.rig, Vec::new());
        for _ in 0..ticks {
            play(rig);
            rig.tick_server();
            let start = rig.now;
            for frame in 0..FRAMES_PER_TICK {
                rig.now = start + rig.tick_length * frame / FRAMES_PER_TICK;
                rig.tick_clients();
                let (mut events, client) = (rig.take_events(0), &mut rig.peers[0].client);
                client.advance_clock(rig.now.into());
                events.extend(std::iter::from_fn(|| client.poll_event()));
                frames.push(draw(Shot { client, events }));
            }
            rig.now = start;
        }
        frames
    }

    fn x(&self, actor: Actor) -> f32 {
        self.rig.server.get(actor, Drone::POSITION).unwrap().x
    }
}

fn step(rig: &mut Rig, actor: Actor) {
    rig.server.update(actor, Drone::POSITION, |position| position.x += SPEED).unwrap();
}

/// From its first move on, each frame goes as far as one at `SPEED` should, give or take the share `slack`.
#[track_caller]
fn assert_even(path: impl IntoIterator<Item = f32>, slack: f32) {
    let path: Vec<_> = path.into_iter().collect();
    let speeds = path.windows(2).map(|pair| (pair[1] - pair[0]) * FRAMES_PER_TICK as f32 / SPEED);
    let speeds: Vec<_> = speeds.skip_while(|&speed| speed == 0.0).skip(1).collect();
    assert!(speeds.len() > 20 && speeds.iter().all(|speed| (speed - 1.0).abs() <= slack), "{speeds:.2?}");
}

#[test]
fn slow_markers_and_its_own_past_habits_do_not_delay_an_actors_run() {
    for (markers, habit) in [(1, 25), (5, 25), (0, 6), (5, 6)] {
        let mut scene = Scene::new(false);
        let ((enemy, id), mut slow, mut tick) = (scene.spawn(0.0, None), Vec::new(), 0);
        scene.film(5, |_| (), |_| ());
        for _ in 0..markers {
            slow.push(scene.spawn(0.0, Some(1.0)).0);
            scene.film(7, |rig| slow.iter().for_each(|&marker| step(rig, marker)), |_| ());
        }
        let play = |rig: &mut Rig| {
            slow.iter().for_each(|&marker| step(rig, marker));
            tick += 1;
            if tick > 600 {
                step(rig, enemy);
            } else if tick % habit == 0 {
                rig.server.update(enemy, Drone::YAW, |yaw| *yaw += 0.1).unwrap();
            }
        };
        let frames =
            scene.film(630, play, |shot| (shot.client.view_tick() - shot.client.render_tick(id).unwrap(), shot.x(id)));
        assert!(frames.iter().all(|frame| frame.0.abs() < 1e-9), "it left the view tick, with {markers} markers");
        assert_even(frames.iter().flat_map(|frame| frame.1), 0.1);
    }
}

#[test]
fn an_actor_that_crept_runs_at_the_view_tick() {
    for creep in [0.001, 0.002, 0.004, 0.007] {
        let mut scene = Scene::new(false);
        let ((enemy, id), mut tick) = (scene.spawn(0.0, None), 0.0);
        let play = |rig: &mut Rig| {
            tick += 1.0;
            let x = creep * tick + SPEED * f32::max(tick - 60.0, 0.0);
            rig.server.set(enemy, Drone::POSITION, Vec3::X * x).unwrap();
        };
        let delays = scene.film(90, play, |shot| Some(shot.client.view_tick() - shot.client.render_tick(id)?));
        assert!(delays.iter().flatten().count() > 300);
        assert!(delays.iter().flatten().all(|delay| delay.abs() < 1e-9), "at {creep} m a tick: {delays:.2?}");
    }
}

#[test]
fn a_runner_that_stood_for_two_odd_ticks_is_soon_back_at_the_view_tick() {
    let mut scene = Scene::new(false);
    let ((enemy, id), mut tick) = (scene.spawn(0.0, None), 0);
    let play = |rig: &mut Rig| {
        tick += 1;
        if ![20, 23].contains(&tick) {
            step(rig, enemy);
        }
    };
    let delays = scene.film(60, play, |shot| Some(shot.client.view_tick() - shot.client.render_tick(id)?));
    let late_frames = delays.iter().flatten().filter(|delay| delay.abs() > 1e-9).count() as u32;
    assert!(delays.iter().flatten().count() > 200 && late_frames <= 7 * FRAMES_PER_TICK, "{delays:.2?}");
}

#[test]
fn drawing_is_even_within_a_second_of_a_frozen_server_going_on() {
    for seconds in [1, 8] {
        let mut scene = Scene::new(false);
        let (drone, id) = scene.spawn(0.0, None);
        scene.film(60, |rig| step(rig, drone), |_| ());
        let rig = &mut scene.rig;
        for _ in 0..seconds * 100 {
            rig.now += ms(10);
            rig.tick_clients();
            rig.peers[0].client.advance_clock(rig.now.into());
        }
        let lead = rig.client(0).view_tick() - rig.server.world().tick().0 as f64;
        assert!(lead < 20.0, "it leads by {lead} ticks");
        let path = scene.film(90, |rig| step(rig, drone), |shot| shot.x(id).unwrap());
        assert_even(path[30 * FRAMES_PER_TICK as usize..].iter().copied(), 0.1);
    }
}

#[test]
fn a_slow_actor_is_even_from_its_first_move() {
    for (frequency, send_rate) in [
        (Some(10.0), None),
        (Some(5.0), None),
        (Some(2.0), None),
        (Some(7.0), None),
        (Some(20.0), None),
        (None, Some(10.0)),
    ] {
        let mut scene = Scene::new(false);
        scene.rig.server.set_send_rate(scene.rig.connection(0), send_rate).unwrap();
        let (drone, id) = scene.spawn(0.0, frequency);
        assert_even(scene.film(60, |rig| step(rig, drone), |shot| shot.x(id)).into_iter().flatten(), 0.1);
    }
}

#[test]
fn a_slow_class_is_even_from_its_first_move_when_a_call_brings_its_spawn() {
    let mut scene = Scene::with_class(false, Some(5.0));
    let (drone, id) = scene.spawn(0.0, Some(5.0));
    scene.rig.server.call(drone, Honk).unwrap();
    assert_even(scene.film(60, |rig| step(rig, drone), |shot| shot.x(id)).into_iter().flatten(), 0.1);
}

#[test]
fn a_rocket_is_drawn_to_the_wall_before_its_removal_is_given() {
    for (frequency, flight) in [(None, 30), (Some(10.0), 30), (Some(10.0), 31), (Some(10.0), 32), (Some(5.0), 35)] {
        let mut scene = Scene::new(true);
        let (rocket, id) = scene.spawn(0.0, frequency);
        scene.film(flight, |rig| step(rig, rocket), |_| ());
        let wall = scene.x(rocket);
        scene.rig.server.despawn(rocket).unwrap();
        let is_removal = |event: &ClientEvent| matches!(event, ClientEvent::Removed(..));
        let frames = scene.film(30, |_| (), |shot| (shot.x(id), shot.events.iter().any(is_removal)));
        let removed = frames.iter().position(|frame| frame.1).unwrap();
        assert!(frames[..removed].iter().all(|frame| frame.0.is_some()) && frames[removed].0.is_none());
        // It is destroyed in the tick after it reaches the wall, and may be drawn on for that tick.
        let beyond = frames[removed - 1].0.unwrap() - wall;
        assert!((-0.01..=SPEED).contains(&beyond), "{beyond} m beyond the wall at {frequency:?}");
    }
}

#[test]
fn a_shot_appears_at_the_muzzle_of_the_slow_actor_that_owns_it() {
    for frequency in [10.0, 5.0] {
        let mut scene = Scene::new(true);
        let (shooter, shooter_id) = scene.spawn(0.0, Some(frequency));
        scene.film(40, |rig| step(rig, shooter), |_| ());
        let (bullet, id) = scene.spawn(scene.x(shooter) + SPEED, None);
        scene.rig.server.set_owner(bullet, shooter).unwrap();
        let draw = |shot: Shot| {
            let appears = shot.events.iter().any(|event| matches!(event, ClientEvent::Spawned(_)));
            let delay = shot.client.render_tick(id).map(|tick| shot.client.view_tick() - tick);
            (appears.then(|| shot.x(id).unwrap() - shot.x(shooter_id).unwrap()), delay)
        };
        let frames = scene.film(60, |rig| step(rig, shooter), draw);
        let gaps: Vec<_> = frames.iter().flat_map(|frame| frame.0).collect();
        assert!(matches!(gaps[..], [gap] if gap.abs() <= 0.05), "{gaps:?} m at {frequency} Hz");
        assert_eq!(frames.last().unwrap().1, Some(0.0), "it never joined the view tick");
    }
}

#[test]
fn a_rider_boards_and_steps_off_a_moving_train_on_an_even_path() {
    let mut scene = Scene::new(false);
    let ((train, train_id), (rider, id)) = (scene.spawn(100.0, None), scene.spawn(103.0, None));
    let draw = |shot: Shot| {
        let by_hand = || {
            let x = |id| shot.client.sample(id, Drone::POSITION).map(|position| position.x);
            Some(x(id)? + if shot.client.actor(id)?.is_attached() { x(train_id)? } else { 0.0 })
        };
        shot.x(id).zip(by_hand())
    };
    let both = |rig: &mut Rig| [train, rider].into_iter().for_each(|actor| step(rig, actor));
    let mut path = scene.film(30, both, draw);
    scene.rig.server.attach(rider, train).unwrap();
    scene.rig.server.set_position(rider, Vec3::X * 3.0).unwrap();
    path.extend(scene.film(30, |rig| step(rig, train), draw));
    let in_world = scene.x(train) + 3.0;
    scene.rig.server.detach(rider).unwrap();
    scene.rig.server.set_position(rider, Vec3::X * in_world).unwrap();
    path.extend(scene.film(30, both, draw));
    assert_even(path.iter().flatten().map(|frame| frame.0), 0.1);
    assert_even(path.iter().flatten().map(|frame| frame.1), 0.1);
}

#[test]
fn a_rider_stays_on_a_slow_train_and_steps_off_without_a_jump() {
    let mut scene = Scene::new(false);
    let ((train, train_id), (rider, id)) = (scene.spawn(100.0, Some(10.0)), scene.spawn(3.0, None));
    scene.rig.server.attach(rider, train).unwrap();
    let draw = |shot: Shot| shot.x(id).zip(shot.x(train_id));
    let mut path = scene.film(60, |rig| step(rig, train), draw);
    assert!(path.iter().flatten().all(|(rider, train)| (rider - train - 3.0).abs() < 0.001));
    let in_world = scene.x(train) + 3.0;
    scene.rig.server.detach(rider).unwrap();
    scene.rig.server.set_position(rider, Vec3::X * in_world).unwrap();
    path.extend(scene.film(30, |rig| [train, rider].into_iter().for_each(|actor| step(rig, actor)), draw));
    // It plays a quarter faster until it is back on the view tick.
    assert_even(path.iter().flatten().map(|frame| frame.0), 0.3);
}

#[test]
fn an_actor_is_not_drawn_past_its_stop_because_of_an_old_loss() {
    for (frequency, has_marker) in [(None, false), (Some(10.0), false), (None, true), (Some(10.0), true)] {
        let mut scene = Scene::new(false);
        let ((drone, id), (marker, _)) = (scene.spawn(0.0, frequency), scene.spawn(0.0, Some(1.0)));
        let mark = |rig: &mut Rig| {
            if has_marker {
                step(rig, marker)
            }
        };
        scene.film(10, |rig| step(rig, drone), |_| ());
        for _ in 0..3 {
            step(&mut scene.rig, drone);
            scene.rig.tick_and_lose_downlink();
        }
        let play = |rig: &mut Rig| {
            step(rig, drone);
            mark(rig);
        };
        scene.film(300, play, |_| ());
        let furthest = scene.film(60, mark, |shot| shot.x(id).unwrap()).into_iter().fold(0.0, f32::max);
        assert!((furthest - scene.x(drone)).abs() < 0.01, "{furthest} for {} at {frequency:?}", scene.x(drone));
    }
}

#[test]
fn a_held_event_comes_in_the_frame_that_draws_its_tick_and_waits_for_no_slower_actor() {
    let mut scene = Scene::new(true);
    let ((fast, fast_id), (slow, _)) = (scene.spawn(0.0, None), scene.spawn(0.0, Some(2.0)));
    scene.film(5, |_| (), |_| ());
    let play = |rig: &mut Rig| {
        for actor in [slow, fast] {
            step(rig, actor);
            rig.server.call(actor, Honk).unwrap();
        }
    };
    let frames = scene.film(90, play, |shot| {
        let notices = shot.events.iter().flat_map(ClientEvent::notice);
        Vec::from_iter(notices.map(|it| (it.id, shot.client.render_tick(it.id).unwrap() - it.tick.0 as f64)))
    });
    let given: Vec<_> = frames.into_iter().flatten().collect();
    assert!(given.iter().all(|(_, late)| (-0.01..0.3).contains(late)), "{given:?}");
    assert!(given.iter().filter(|it| it.0 == fast_id).count() > 170 && given.iter().any(|it| it.0 != fast_id));
}

#[test]
fn the_end_of_a_connection_lets_every_held_event_go_first() {
    let mut scene = Scene::new(true);
    let (marker, _) = scene.spawn(0.0, Some(1.0));
    scene.film(60, |rig| step(rig, marker), |_| ());
    scene.rig.server.call(marker, Honk).unwrap();
    scene.rig.server.disconnect(scene.rig.connection(0), "").unwrap();
    let events: Vec<_> = scene.film(15, |_| (), |shot| shot.events).into_iter().flatten().collect();
    assert!(matches!(events[..], [.., ClientEvent::Call(..), ClientEvent::Disconnected { .. }]), "{events:?}");
}

#[test]
fn an_actor_can_be_sampled_at_any_tick_that_the_client_holds() {
    let mut scene = Scene::new(false);
    let ((train, train_id), (rider, id)) = (scene.spawn(0.0, None), scene.spawn(3.0, None));
    scene.rig.server.attach(rider, train).unwrap();
    scene.film(60, |rig| step(rig, train), |_| ());
    let client = scene.rig.client(0);
    let (Tick(newest), x) = (client.actor(train_id).unwrap().tick(), client.get(train_id, Drone::POSITION).unwrap().x);
    for back in [0.0, 0.5, 7.25, 30.0] {
        let (tick, then) = (newest as f64 - back, x - SPEED * back as f32);
        assert!((client.sample_at(train_id, Drone::POSITION, tick).unwrap().x - then).abs() < 0.001);
        assert!(client.sample_position_at(id, tick).unwrap().abs_diff_eq(DVec3::X * f64::from(then + 3.0), 0.001));
    }
    for tick in [f64::NAN, f64::INFINITY, -1.0] {
        assert!(client.sample_position_at(id, tick).unwrap().is_finite());
    }
}

#[test]
fn held_events_tell_a_whole_story_on_a_bad_link() {
    for seed in 0..8 {
        let (mut scene, mut random) = (Scene::new(true), fastrand::Rng::with_seed(seed));
        scene.rig.set_links(LinkConfig::lossy(0.1).with_delay(ms(50)).with_jitter(ms(50)));
        let (mut living, mut drawn, mut removals) = ([None; 8], BTreeSet::new(), 0);
        let play = |rig: &mut Rig| {
            let (slot, other) = (random.usize(..8), living[random.usize(..8)]);
            match (living[slot], random.u8(..8), other) {
                (None, ..) => {
                    let actor = rig.server.spawn_with_id(ActorId(100 + slot as u64), Drone::default()).unwrap();
                    rig.server.set_frequency(actor, [None, Some(10.0), Some(2.0)][random.usize(..3)]).unwrap();
                    living[slot] = Some(actor);
                }
                (Some(actor), 0, _) => living[slot] = rig.server.despawn(actor).map(|()| None).unwrap(),
                // A cycle is refused.
                (Some(actor), 1 | 2, Some(other)) => drop(rig.server.attach(actor, other)),
                (Some(actor), 3, _) => rig.server.detach(actor).unwrap(),
                (Some(actor), ..) => rig.server.call(actor, Honk).unwrap(),
            }
            living.into_iter().flatten().for_each(|actor| step(rig, actor));
        };
        let mut draw = |shot: Shot| {
            for event in &shot.events {
                let id = event.notice().unwrap().id;
                let is_in_order = match event {
                    ClientEvent::Spawned(_) => drawn.insert(id),
                    ClientEvent::Removed(..) => drawn.remove(&id),
                    _ => drawn.contains(&id),
                };
                assert!(is_in_order, "seed {seed}: {event:?}");
                removals += usize::from(matches!(event, ClientEvent::Removed(..)));
            }
            assert!(drawn.iter().all(|&id| shot.x(id).is_some_and(f32::is_finite)), "seed {seed}");
        };
        scene.film(600, play, &mut draw);
        scene.film(120, |_| (), &mut draw);
        assert_eq!(drawn, living.into_iter().flatten().map(|actor| scene.rig.id(actor)).collect(), "seed {seed}");
        assert!(removals > 30);
    }
}

#[test]
fn a_rider_never_goes_backwards_between_carriers_of_other_rates() {
    for (train_rate, rider_rate) in [(Some(10.0), None), (Some(5.0), None), (None, Some(10.0)), (None, Some(5.0))] {
        let mut scene = Scene::new(false);
        let ((train, _), (rider, id)) = (scene.spawn(0.0, train_rate), scene.spawn(0.0, rider_rate));
        let both = |rig: &mut Rig| [train, rider].into_iter().for_each(|actor| step(rig, actor));
        let mut path = scene.film(31, both, |shot| shot.x(id));
        scene.rig.server.attach(rider, train).unwrap();
        scene.rig.server.set_position(rider, Vec3::ZERO).unwrap();
        path.extend(scene.film(31, |rig| step(rig, train), |shot| shot.x(id)));
        let in_world = scene.x(train);
        scene.rig.server.detach(rider).unwrap();
        scene.rig.server.set_position(rider, Vec3::X * in_world).unwrap();
        path.extend(scene.film(31, both, |shot| shot.x(id)));
        let path: Vec<_> = path.into_iter().flatten().collect();
        let worst = path.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f32::min);
        assert!(worst > -0.001, "{worst} m with a train at {train_rate:?} and a rider at {rider_rate:?}");
    }
}
