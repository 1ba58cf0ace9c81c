//! How often what moves is sent.

use crate::*;

/// The most ticks between two updates of the own pawn and of a runner beside it, and the ticks that the walls take.
fn enter_a_town(walls: usize, runners: usize) -> ([u64; 2], usize) {
    let mut rig = Rig::new(schema());
    rig.link = LinkConfig::perfect().with_delay(Duration::from_millis(40));
    let (player, pawn) = join_with_pawn(&mut rig);
    let movers: Vec<_> =
        [pawn].into_iter().chain((0..runners).map(|_| rig.server.spawn(Pawn::default()).unwrap())).collect();
    rig.settle();
    for index in 0..walls {
        rig.server.spawn(Wall { position: Vec3::new((index % 100) as f32, (index / 200) as f32, 0.0) }).unwrap();
    }
    let (mut last, mut longest) = ([None; 2], [0; 2]);
    let ticks = rig.tick_until(|rig| {
        let along = (rig.server.world().tick().0 % 60) as f32 / 3.0;
        rig.server
            .set_positions(
                movers.iter().take(if runners == 0 { 0 } else { usize::MAX }).map(|&it| (it, Vec3::X * along)),
            )
            .unwrap();
        for event in rig.take_events(player) {
            let ClientEvent::Changed(notice, _) = event else { continue };
            if let Some(at) = movers.iter().take(2).position(|&mover| rig.id(mover) == notice.id) {
                longest[at] = longest[at].max(notice.tick.0 - last[at].replace(notice.tick.0).unwrap_or(notice.tick.0));
            }
        }
        rig.client(player).len() == walls + movers.len()
    });
    (longest, ticks)
}

#[test]
fn a_backlog_of_spawns_does_not_freeze_what_is_moving() {
    for (walls, runners) in [(20_000, 1), (5_000, 1), (5_000, 100)] {
        let (([own, near], ticks), (_, alone)) = (enter_a_town(walls, runners), enter_a_town(walls, 0));
        assert!((1..=2).contains(&own) && (1..=4).contains(&near), "{walls} walls: waits of {own} and {near} ticks");
        assert!(ticks * 4 <= alone * 5, "{walls} walls took {ticks} ticks, and {alone} with nothing moving");
    }
}

#[test]
fn a_frequency_is_met_whatever_the_tick_rate() {
    for (hz, frequency) in [(30, 20.0), (60, 45.0), (128, 100.0), (30, 7.0), (64, 1.5), (30, 29.0), (30, 15.0)] {
        let mut rig = Rig::new(schema());
        rig.tick_length = Duration::from_secs(1) / hz;
        let (player, pawn) = join_with_pawn(&mut rig);
        rig.server.set_frequency(pawn, Some(frequency)).unwrap();
        rig.take_events(player);
        for tick in 1..=20 * hz {
            rig.server.set_position(pawn, Vec3::X * tick as f32).unwrap();
            rig.tick();
        }
        let rate = rig.take_events(player).len() as f32 / 20.0;
        assert!((rate / frequency - 1.0).abs() <= 0.05, "{rate} a second for {frequency}, at {hz} Hz");
    }
}

#[test]
fn an_actor_that_is_sent_once_a_second_goes_as_differences_at_any_tick_rate() {
    let [at_20, at_60, at_128] = [20, 60, 128].map(|hz| {
        let mut rig = Rig::new(schema());
        rig.tick_length = Duration::from_secs(1) / hz;
        let (player, _) = join_with_pawn(&mut rig);
        let start = Vec3::splat(80.0);
        let cars: Vec<_> = (0..100).map(|_| rig.server.spawn(Car { position: start }).unwrap()).collect();
        cars.iter().for_each(|&car| rig.server.set_frequency(car, Some(1.0)).unwrap());
        rig.settle();
        let mut largest = 0;
        for tick in 1..=5 * hz {
            let position = start + Vec3::splat(0.05 * tick as f32 / hz as f32);
            rig.server.set_positions(cars.iter().map(|&car| (car, position))).unwrap();
            let sent = |rig: &Rig| rig.server.connection_stats(rig.connection(player)).unwrap().link.bytes_sent;
            let before = sent(&rig);
            rig.tick();
            if tick > 2 * hz {
                largest = largest.max(sent(&rig) - before);
            }
        }
        rig.run(2 * hz as usize);
        let shown = rig.client(player).actor(rig.id(cars[0])).unwrap().get(Car::POSITION).unwrap();
        assert!(shown.abs_diff_eq(start + Vec3::splat(0.25), 0.006), "{shown} at {hz} Hz");
        largest
    });
    // At 20 Hz a second lies within the history.
    assert!(at_60.max(at_128) * 10 <= at_20 * 11, "{at_20}, {at_60} and {at_128} bytes");
}
