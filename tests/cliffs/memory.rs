//! Memory comes back, and what many connections are sent is kept once.

use crate::*;

/// The bytes of the server's heap.
fn weigh(rig: Rig) -> i64 {
    let server = rig.server;
    -allocation_counter::measure(|| drop(server)).bytes_current
}

fn wander(rig: &mut Rig, pawns: &[Actor], ticks: usize) {
    for tick in 0..ticks {
        for &pawn in pawns {
            rig.server.update(pawn, Pawn::POSITION, |position| position.z = (tick % 8) as f32).unwrap();
        }
        tick_and_validate(rig);
        rig.peers.iter_mut().for_each(|peer| peer.events.clear());
    }
}

#[test]
fn a_crowd_that_has_parted_leaves_little_behind_though_a_few_of_it_stay() {
    let after = |visitors_come: bool| {
        let mut rig = Rig::new(schema());
        (0..30).for_each(|_| _ = rig.join());
        let pawns: Vec<_> = (0..1_500).map(|_| rig.server.spawn(Pawn { position: at(500, 0) }).unwrap()).collect();
        let stayers = [pawns[700], pawns[1_499]];
        let visitors = if visitors_come { &pawns[..] } else { &stayers };
        rig.server.set_positions(visitors.iter().map(|&pawn| (pawn, at(1, 1)))).unwrap();
        wander(&mut rig, &pawns, 30);
        rig.server.set_positions(pawns.iter().filter(|it| !stayers.contains(it)).map(|&it| (it, at(500, 0)))).unwrap();
        wander(&mut rig, &pawns, 150);
        rig.settle();
        assert_sees(&rig, 0, &pawns, |pawn, _| stayers.contains(&pawn));
        weigh(rig)
    };
    let (crowded, quiet) = (after(true), after(false));
    // A connection in the crowd takes some 70 kB, and the worker's scratch is as large as for one.
    assert!(crowded - quiet < 30 * 6_000 + 400_000, "{crowded} bytes, against {quiet}");
}

#[test]
fn a_second_crowd_fills_the_channels_that_the_first_left() {
    common::on_each_link(&schema(), |rig| {
        let player = rig.join();
        let pawns: Vec<_> = (0..700).map(|_| rig.server.spawn(Pawn { position: at(1, 1) }).unwrap()).collect();
        for stride in [333, 2, 699, 1] {
            let place = |index: usize| if index.is_multiple_of(stride) { at(index % 50, 1) } else { at(500, 0) };
            rig.settle();
            rig.server.set_positions(pawns.iter().enumerate().map(|(index, &pawn)| (pawn, place(index)))).unwrap();
            wander(rig, &pawns, 100);
            rig.settle();
            assert_sees(rig, player, &pawns, |_, position| position.length() < 100.0);
        }
    });
}

#[test]
fn the_history_shrinks_once_most_actors_stand_still() {
    let after = |at_first: usize| {
        let mut rig = Rig::new(schema());
        rig.link = repgraph_sim::LinkConfig::perfect().with_delay(std::time::Duration::from_millis(150));
        let player = rig.join();
        let place = |index: usize| at(if index % 500 == 499 { 1 } else { 500 }, 0);
        let pawns: Vec<_> = (0..5_000).map(|it| rig.server.spawn(Pawn { position: place(it) }).unwrap()).collect();
        let near: Vec<_> = pawns.iter().copied().skip(499).step_by(500).collect();
        wander(&mut rig, &pawns[..at_first], 40);
        for _ in 0..12 {
            wander(&mut rig, &near, 8);
            let tick = rig.client(player).actor(rig.id(near[0])).unwrap().tick().0;
            let height = rig.client(player).get(rig.id(near[0]), Pawn::POSITION).unwrap().z;
            let behind = rig.server.world().tick().0 - 1 - tick;
            assert!(behind > 7 || height == (7 - behind) as f32, "differences were taken from a wrong state");
        }
        weigh(rig)
    };
    let (busy, calm) = (after(5_000), after(0));
    // In 32 frames they took 1.9 MB.
    assert!(busy - calm < 500_000, "{busy} bytes, against {calm}");
}

/// Twenty players who hear each other, on a budget that carries almost nothing.
fn choked() -> (Rig, Vec<Actor>) {
    let mut rig = Rig::new(schema());
    (0..20).for_each(|_| _ = rig.join());
    let pawns = (0..50).map(|_| rig.server.spawn(Pawn { position: at(1, 1) }).unwrap()).collect();
    rig.settle();
    (0..20).for_each(|peer| rig.server.set_budget(rig.connection(peer), Some(1_000)).unwrap());
    (rig, pawns)
}

#[test]
fn a_backlog_of_multicasts_is_kept_once() {
    let (mut rig, pawns) = choked();
    for number in 0..100 {
        pawns.iter().for_each(|&pawn| rig.server.call(pawn, Shout(number, [7; 16])).unwrap());
        rig.tick();
    }
    let backlog = rig.server.backlog::<Shout>(rig.connection(0)).unwrap() as i64;
    let taken = weigh(rig) - weigh(choked().0);
    assert!(backlog > 100_000 && taken < 4 * backlog, "{taken} bytes for 20 backlogs of {backlog}");
}

#[test]
fn a_large_broadcast_is_kept_once() {
    let (mut rig, _) = choked();
    rig.server.broadcast(News(vec![7; 100_000])).unwrap();
    rig.tick();
    let taken = weigh(rig) - weigh(choked().0);
    assert!((100_000..200_000).contains(&taken), "{taken} bytes");
}

#[test]
fn each_client_gets_its_own_part_of_the_shared_multicasts_in_order() {
    common::on_each_link(&schema(), |rig| {
        let eyes = [0, 60, 150].map(|x| at(x, 0));
        let players = eyes.map(|eye| rig.join_as(Viewer::at(eye)));
        let pawns: Vec<_> = (0..160).map(|x| (rig.server.spawn(Pawn { position: at(x, 0) }).unwrap(), x)).collect();
        rig.settle();
        let (mut rng, mut made) = (fastrand::Rng::with_seed(rig.seed), Vec::new());
        for _ in 0..10 {
            // Runs of neighbours, and strays between them.
            for &(pawn, x) in
                pawns.iter().flat_map(|it| [it, &pawns[rng.usize(..160)]].into_iter().take(1 + it.1 % 9 / 8))
            {
                rig.server.call(pawn, Shout(made.len() as u32, [x as u8; 16])).unwrap();
                made.push(x);
            }
            tick_and_validate(rig);
        }
        rig.settle();
        for (player, eye) in players.into_iter().zip(eyes) {
            let shout = |event| if let ClientEvent::Call(_, call) = event { call.get::<Shout>() } else { None };
            let heard: Vec<_> = rig.take_events(player).into_iter().filter_map(shout).map(|it| (it.0, it.1)).collect();
            let near = (0..).zip(&made).filter(|(_, x)| at(**x, 0).distance(eye) <= 100.0);
            assert_eq!(heard, near.map(|(number, &x)| (number, [x as u8; 16])).collect::<Vec<_>>());
        }
    });
}
