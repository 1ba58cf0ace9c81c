//! Who is refused. The names of other sites here are only ever text in a header.

use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};

use repgraph_inspect::{Error, Inspector, InspectorConfig};
use repgraph_sim::Rig;

use crate::rig::{Game, WIDE_VIEW, any_port, get, schema};

const TOKEN: &str = "correct-horse-battery";
const PATHS: [&str; 4] = ["/", "/main.js", "/api/report", WIDE_VIEW];

fn game_with_token() -> Game {
    let mut config = any_port();
    (config.token, config.host_names) = (Some(TOKEN.into()), vec!["game.test".into()]);
    Game::of(Rig::new(schema()), config)
}

#[track_caller]
fn assert_every_path_answers(game: &mut Game, headers: &str, status: u16) {
    for path in PATHS {
        assert_eq!(game.send(&format!("GET {path} HTTP/1.1\r\n{headers}")).status, status, "{path} with {headers:?}");
    }
}

#[test]
fn the_default_address_is_loopback() {
    assert!(InspectorConfig::default().listen.ip().is_loopback());
}

#[test]
fn only_loopback_is_a_host_when_there_is_no_token() {
    let mut game = Game::new();
    for host in
        ["rebound.test", "localhost.rebound.test:7780", "127.0.0.1.rebound.test", "192.0.2.1", "a@localhost", ""]
    {
        assert_every_path_answers(&mut game, &format!("Host: {host}"), 403);
    }
    assert_every_path_answers(&mut game, "Accept: */*", 403);
    assert_every_path_answers(&mut game, "Host: localhost\r\nHost: rebound.test", 403);
    assert_every_path_answers(&mut game, "Host: rebound.test\r\nOrigin: http://rebound.test", 403);
    assert_eq!(game.send(&get("http://rebound.test/api/report")).status, 403);
    assert!(!game.inspector.is_watched(), "a refused request reached the game");

    for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:7780", "[::1]:7780"] {
        assert_every_path_answers(&mut game, &format!("Host: {host}"), 200);
    }
}

#[test]
fn other_sites_pages_are_refused() {
    let mut game = Game::new();
    for origin in ["http://other.test", "null", "http://localhost:8000", "http://localhost:7780.other.test"] {
        assert_every_path_answers(&mut game, &format!("Host: localhost:7780\r\nOrigin: {origin}"), 403);
    }
    for site in ["cross-site", "same-site"] {
        assert_every_path_answers(&mut game, &format!("Host: localhost\r\nSec-Fetch-Site: {site}"), 403);
    }
    let ours = "Host: localhost:7780\r\nOrigin: http://localhost:7780\r\nSec-Fetch-Site: same-origin";
    assert_every_path_answers(&mut game, ours, 200);
}

#[test]
fn a_link_from_another_site_opens_the_page_and_nothing_else() {
    let mut game = Game::new();
    let mut follow =
        |path, to| game.send(&format!("{}\r\nSec-Fetch-Site: cross-site\r\nSec-Fetch-Dest: {to}", get(path))).status;
    assert_eq!([follow("/", "document"), follow("/", "iframe"), follow("/api/report", "document")], [200, 403, 403]);
}

#[test]
fn only_get_is_answered() {
    let mut game = Game::new();
    for method in ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"] {
        let response = game.send(&format!("{method} /api/report HTTP/1.1\r\nHost: localhost"));
        assert!(response.status == 405 && response.head.contains("allow: GET"), "{method}: {}", response.head);
    }
}

#[test]
fn every_answer_has_the_policy_and_is_shared_with_no_other_origin() {
    let mut game = Game::new();
    for path in PATHS.into_iter().chain(["/nothing", "/api/frame"]) {
        let head = game.get(path).head;
        assert!(head.contains("content-security-policy: default-src 'none'; script-src 'self';"), "{head}");
        assert!(head.contains("nosniff") && !head.contains("unsafe-") && !head.contains("access-control"), "{head}");
    }
}

#[test]
fn the_files_of_the_page_are_served_and_no_others() {
    let mut game = Game::new();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/page")).unwrap().map(Result::unwrap) {
        let response = game.get(&format!("/{}", file.file_name().display()));
        assert_eq!(response.body, std::fs::read_to_string(file.path()).unwrap());
    }
    for path in ["/../Cargo.toml", "/page/main.js", "//main.js"] {
        assert_eq!(game.get(path).status, 404, "{path}");
    }
}

#[test]
fn a_token_guards_everything_about_the_game() {
    let mut game = game_with_token();
    let wrong =
        ["", "Bearer ", "Bearer correct-horse-batterY", "Bearer correct-horse", "Bearer correct-horse-battery-"];
    for path in ["/api/report", WIDE_VIEW] {
        assert_eq!(game.get(path).status, 401);
        for given in wrong.into_iter().chain([TOKEN]) {
            assert_eq!(game.send(&format!("{}\r\nAuthorization: {given}", get(path))).status, 401, "{given}");
        }
    }
    assert!(!game.inspector.is_watched(), "a refused request reached the game");

    for (host, status) in [("localhost", 200), ("192.0.2.1:7780", 200), ("game.test:443", 200), ("rebound.test", 403)] {
        assert_every_path_answers(&mut game, &format!("Host: {host}\r\nAuthorization: Bearer {TOKEN}"), status);
    }
}

#[test]
fn the_token_is_in_the_url_and_not_in_debug_output() {
    let (game, mut config) = (game_with_token(), any_port());
    config.token = Some(TOKEN.into());
    assert_eq!(game.inspector.url(), format!("http://{}/#token={TOKEN}", game.address()));
    assert!(!format!("{config:?} {:?}", game.inspector).contains(TOKEN));
}

/// These are refused before any socket is opened.
#[test]
fn anything_but_loopback_needs_a_token() {
    let (mut everywhere, mut everywhere_v6, mut named) = (any_port(), any_port(), any_port());
    everywhere.listen.set_ip(Ipv4Addr::UNSPECIFIED.into());
    everywhere_v6.listen.set_ip(Ipv6Addr::UNSPECIFIED.into());
    named.host_names = vec!["game.test".into()];
    for config in [everywhere, everywhere_v6, named] {
        assert!(matches!(Inspector::with_config(config), Err(Error::TokenRequired { .. })));
    }
}

#[test]
fn a_bad_token_name_or_port_is_an_error_that_names_it() {
    for token in ["", "short", "sixteen with spaces", &"x".repeat(257)] {
        let mut config = any_port();
        config.token = Some(token.into());
        assert!(matches!(Inspector::with_config(config), Err(Error::BadToken)), "{token}");
    }
    let mut config = any_port();
    config.host_names = vec!["game.test:80".into()];
    assert!(Inspector::with_config(config).unwrap_err().to_string().contains("\"game.test:80\" is not a DNS name"));

    let mut config = any_port();
    let taken = TcpListener::bind(config.listen).unwrap();
    config.listen = taken.local_addr().unwrap();
    let cause = TcpListener::bind(config.listen).unwrap_err();
    let expected = format!("the inspector cannot listen on {}: {cause}", config.listen);
    assert_eq!(Inspector::with_config(config).unwrap_err().to_string(), expected);
}
