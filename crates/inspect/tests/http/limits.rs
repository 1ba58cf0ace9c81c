//! Browsers that are slow or gone, and a game that is.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::rig::{Game, HANG, WIDE_VIEW, exchange, get};

#[test]
fn profiling_runs_only_while_a_page_asks() {
    let mut game = Game::new();
    let is_profiling = |game: &mut Game| game.rig.server.take_profile().is_some();
    game.get("/");
    assert!(!game.inspector.is_watched() && !is_profiling(&mut game));

    game.json("/api/report");
    assert!(game.inspector.is_watched() && is_profiling(&mut game));

    game.update_until(|game| !game.inspector.is_watched());
    assert!(!is_profiling(&mut game));
}

#[test]
fn a_new_server_is_profiled_though_the_page_stayed_open() {
    let mut game = Game::new();
    game.json(WIDE_VIEW);
    game.rig = repgraph_sim::Rig::new(crate::rig::schema());
    game.json("/api/report");
    assert!(game.rig.server.take_profile().is_some());
}

#[test]
fn a_reader_that_stalls_holds_up_nobody_and_is_cut_off() {
    let mut game = Game::new();
    (0..6_000u16).for_each(|rock| _ = game.rock(f32::from(rock) / 7.0, 0.0));
    // The answers come to 70 MB, which is more than the system will buffer.
    let mut stalled = TcpStream::connect(game.address()).unwrap();
    stalled.write_all(format!("{}\r\n\r\n", get(WIDE_VIEW)).repeat(400).as_bytes()).unwrap();

    // This thread is the game's. It goes on until the inspector, stuck on that socket, has stopped asking.
    game.update_until(|game| game.inspector.is_watched());
    game.update_until(|game| !game.inspector.is_watched());
    assert_eq!(game.json("/api/report")["actors"], 6_000);

    stalled.set_write_timeout(Some(Duration::from_millis(10))).unwrap();
    let is_cut_off = |error: std::io::Error| !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
    game.update_until(|_| stalled.write(b"\n").is_err_and(is_cut_off));
}

#[test]
fn sockets_that_never_finish_a_request_are_closed_to_make_room() {
    let mut game = Game::new();
    let mut idle: Vec<_> = (0..70).map(|_| TcpStream::connect(game.address()).unwrap()).collect();
    idle.iter_mut().for_each(|socket| socket.write_all(b"GET / HTTP/1.1\r\nHo").unwrap());
    assert_eq!(game.get("/api/report").status, 200);

    idle[0].set_read_timeout(Some(HANG)).unwrap();
    idle[0].read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_request_that_is_too_large_or_no_request_at_all_is_refused() {
    let mut game = Game::new();
    assert_eq!(game.send(&format!("{}\r\nCookie: {}", get("/"), "x".repeat(100_000))).status, 431);
    assert_eq!(game.send("\u{1}\u{2} nonsense").status, 400);
    assert_eq!(game.get("/").status, 200);
}

#[test]
fn a_paused_game_is_reported_to_more_pages_than_the_queue_holds_and_then_goes_on() {
    let mut game = Game::new();
    let address = game.address();
    let pages: Vec<_> = (0..24).map(|_| std::thread::spawn(move || exchange(address, &get(WIDE_VIEW)))).collect();
    for response in pages.into_iter().map(|page| page.join().unwrap()) {
        assert!(response.status == 503 && response.body.contains("paused"), "{}", response.head);
    }

    game.update();
    assert!(!game.inspector.is_watched(), "it worked for pages that had stopped waiting");
    assert_eq!(game.get(WIDE_VIEW).status, 200);
}

#[test]
fn dropping_the_inspector_closes_its_sockets() {
    let game = Game::new();
    let mut page = TcpStream::connect(game.address()).unwrap();
    page.write_all(format!("{}\r\n\r\n{}\r\n\r\n", get("/"), get(WIDE_VIEW)).as_bytes()).unwrap();
    page.read_exact(&mut [0; 12]).unwrap();
    drop(game);

    page.set_read_timeout(Some(HANG)).unwrap();
    let ending = page.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert!(matches!(ending, Ok(_) | Err(ErrorKind::ConnectionReset)), "{ending:?}");
}
