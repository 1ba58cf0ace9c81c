//! Recording, and playing back.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Duration;

use repgraph::{ActorId, Client, ClientConfig, Vec3, Viewer};
use repgraph_journal::{Error, Playback, Recorder, Viewpoint};

use crate::game::*;
use crate::saves::Champion;

fn runner_step(playback: &Playback) -> Option<u32> {
    playback.client().get(RUNNER, Hero::POSITION).map(|position| (position.x * 10.0).round() as u32)
}

#[test]
fn a_client_with_no_map_is_played_every_state_and_call_in_order() {
    let (mut playback, mut bangs) = (play(&short_match(450)), Vec::new());
    assert_eq!(playback.replay().length(), TICK * 450);
    for step in 0..=450 {
        assert_eq!((runner_step(&playback), playback.client().contains(ActorId(2))), (Some(step), step < 30));
        playback.advance(TICK).unwrap();
        bangs.extend(calls_of::<Bang>(playback.client_mut()).into_iter().map(|bang| bang.0));
    }
    assert_eq!(bangs, (5..450).step_by(10).collect::<Vec<_>>());
    assert_eq!(playback.client().get(RUNNER, Hero::BAG).unwrap().len(), 45);
}

#[test]
fn it_is_drawn_smoothly_at_any_speed_and_stands_still_in_a_pause() {
    let mut playback = play(&short_match(400));
    for speed in [1.0, 0.25, 3.0, 0.0] {
        playback.set_speed(speed).unwrap();
        let mut frame =
            || playback.advance(TICK / 5).map(|()| playback.client().sample_position(RUNNER).unwrap().x).unwrap();
        let drawn: Vec<_> = (0..200).map(|_| frame()).collect();
        let strides: Vec<_> = drawn[100..].windows(2).map(|pair| pair[1] - pair[0]).collect();
        assert!(strides.iter().all(|stride| (stride - 0.02 * speed).abs() <= 0.004 * speed), "at {speed}: {strides:?}");
    }
    assert!(playback.set_speed(-1.0).is_err());
}

#[test]
fn a_seek_either_way_lands_on_its_tick_and_runs_no_call_that_it_passes() {
    let mut playback = play(&short_match(700));
    for step in [650, 29, 200, 201, 30, 0, 700] {
        playback.seek(TICK * step).unwrap();
        assert_eq!((runner_step(&playback), playback.client().contains(ActorId(2))), (Some(step), step < 30));
        assert_eq!(playback.tick(), *playback.replay().ticks().start() + step.into());
        assert!(calls_of::<Bang>(playback.client_mut()).is_empty());
    }
    playback.seek(Duration::MAX).unwrap();
    assert_eq!(playback.position(), playback.replay().length());
    playback.seek(TICK * 29).unwrap();
    playback.advance(TICK).unwrap();
    assert_eq!(calls_of::<Chat>(playback.client_mut()), [Chat("timber".into())]);
}

#[test]
fn each_viewpoint_shows_what_is_seen_from_there_even_in_a_pause() {
    let mut playback = play(&short_match(20));
    let players = playback.players();
    playback.set_speed(0.0).unwrap();
    for (viewpoint, ammo) in [
        (Viewpoint::Player(players[1]), [None, Some(30)]),
        (Viewpoint::Player(players[0]), [Some(30), None]),
        (Viewpoint::Following(HERMIT), [None, Some(0)]),
        (Viewpoint::Camera(Viewer::at([5.0, 0.0, 0.0])), [Some(0), None]),
    ] {
        playback.look(viewpoint).unwrap();
        playback.advance(TICK).unwrap();
        assert_eq!([RUNNER, HERMIT].map(|id| playback.client().get(id, Hero::AMMO)), ammo, "{viewpoint:?}");
    }
    assert_eq!(playback.position(), Duration::ZERO);
}

#[test]
fn a_players_view_keeps_to_the_filters_that_the_server_had() {
    let mut rig = rig();
    let (_, spy) = (join_as_hero(&mut rig, 0.0), rig.server.spawn(hero_at(3.0)).unwrap());
    rig.server.set_filter::<Hero>(|view, _| view.context::<bool>() == Some(&true)).unwrap();
    let is_lit = |step: u32| step / 7 % 2 == 1;
    let mut playback = play(&record(&mut rig, |rig| (0..300).for_each(|step| rig.tick_with(&is_lit(step)))));
    assert!(playback.client().contains(rig.id(spy)));
    playback.look(Viewpoint::Player(rig.connection(0))).unwrap();
    for step in 0..300 {
        assert_eq!(playback.client().contains(rig.id(spy)), is_lit(step), "in step {step}");
        playback.advance(TICK).unwrap();
    }
}

#[test]
fn a_change_of_map_is_played_and_sought_across() {
    let mut rig = rig();
    let mut playback = play(&record(&mut rig, |rig| {
        rig.run(20);
        rig.server.reset_world(Some(map_of([8], 2))).unwrap();
        rig.run(500);
    }));
    let trees = |playback: &Playback| [1, 8].map(|id| playback.client().get(ActorId(id), Tree::RINGS));
    (0..25).for_each(|_| playback.advance(TICK).unwrap());
    assert_eq!(trees(&playback), [None, Some(2)]);
    for (step, expected) in [(3, [Some(1), None]), (490, [None, Some(2)])] {
        playback.seek(TICK * step).unwrap();
        assert_eq!(trees(&playback), expected);
    }
}

#[test]
fn it_plays_under_a_later_schema() {
    let client = Client::new(calls().class::<Tree>().class::<Champion>().build().unwrap(), ClientConfig::default());
    let mut playback = Playback::new(open(&short_match(40)).unwrap(), client.unwrap()).unwrap();
    playback.advance(TICK * 40).unwrap();
    assert_eq!(
        playback.client().actor(RUNNER).unwrap().read(),
        Some(Champion { mana: 0, life: 100, position: Vec3::X * 4.0 })
    );
    assert_eq!(playback.client().get(ActorId(1), Tree::WOOD), Some(10));
}

/// Takes so many bytes, and then waits for its sender to be dropped, and fails.
struct Disk(usize, mpsc::Receiver<()>);

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 =
            self.0.checked_sub(bytes.len()).ok_or(io::ErrorKind::StorageFull).inspect_err(|_| _ = self.1.recv())?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_full_disk_ends_the_recording_with_its_error() {
    let mut rig = rig();
    let recorder = Recorder::start(&mut rig.server, Disk(2000, mpsc::channel().1)).unwrap();
    rig.run(1000);
    assert!(matches!(recorder.finish(), Err(Error::Io(error)) if error.kind() == io::ErrorKind::StorageFull));
}

#[test]
fn a_disk_that_hangs_ends_the_recording_and_the_game_goes_on() {
    let (mut rig, (release, held)) = (rig(), mpsc::channel());
    let recorder = Recorder::start(&mut rig.server, Disk(0, held)).unwrap();
    let hero = rig.server.spawn(Hero { bag: vec!["x".repeat(4000); 200], ..hero_at(0.0) }).unwrap();
    let ticks = rig.tick_until(|rig| {
        rig.server.set_element(hero, Hero::BAG, 0, rig.now.as_millis().to_string()).unwrap();
        !recorder.is_recording()
    });
    assert!(ticks > 300, "{ticks}");
    drop(release);
    assert!(matches!(recorder.finish(), Err(Error::TooSlow { .. })));
}

#[test]
fn a_map_actor_that_ends_in_a_keyframes_tick_is_gone() {
    let (mut rig, folder) = (rig(), tempfile::tempdir().unwrap());
    let path = folder.path().join("match.replay");
    let recorder = repgraph_journal::Recorder::start(&mut rig.server, std::fs::File::create(&path).unwrap()).unwrap();
    let [felled, standing] = [1, 2].map(repgraph::ActorId);
    rig.server.despawn(rig.server.world().find(felled).unwrap()).unwrap();
    rig.run(3);
    recorder.finish().unwrap();
    let playback = play(&std::fs::read(path).unwrap());
    let world = playback.mirror().server().world();
    assert_eq!([felled, standing].map(|id| world.find(id).is_some()), [false, true]);
}

#[test]
fn each_player_is_known_by_what_it_owns_from_any_viewpoint() {
    let mut playback = play(&short_match(20));
    let players = playback.players();
    for viewpoint in [Viewpoint::Following(RUNNER), Viewpoint::Player(players[1]), Viewpoint::Player(players[0])] {
        playback.look(viewpoint).unwrap();
        let world = playback.mirror().server().world();
        let owners = [RUNNER, HERMIT].map(|id| world.owning_connection(world.find(id).unwrap()).unwrap());
        assert!(playback.mirror().players().eq(players.iter().copied().zip(owners)), "{viewpoint:?}");
    }
}
