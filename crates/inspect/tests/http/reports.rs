//! What the table and the trees are sent.

use std::time::{Duration, Instant};

use repgraph::{Client, Vec3, Viewer};
use repgraph_sim::LinkConfig;
use serde_json::Value;

use crate::rig::{Game, HANG, Rock, list, schema};

fn column<'a>(report: &'a Value, name: &str) -> Vec<&'a Value> {
    list(&report["table"]["rows"]).iter().map(|row| &row[name]).collect()
}

fn part<'a>(tree: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(tree, |tree, name| list(&tree["parts"]).iter().find(|part| part["name"] == *name).expect(name))
}

#[test]
fn the_table_is_sorted_over_all_connections_and_sent_a_page_at_a_time() {
    let mut game = Game::new();
    game.rock(500.0, 0.0);
    (0..149).for_each(|_| _ = game.rig.join_as(Viewer::at(Vec3::ZERO)));
    game.rig.link = LinkConfig::perfect().with_delay(Duration::from_millis(150));
    let last = game.rig.join_as(Viewer::at(Vec3::X * 500.0));
    let last = game.rig.connection(last).to_string();
    game.rig.settle();

    for sort in ["id", "rtt", "channels"] {
        let report = game.json(&format!("/api/report?sort={sort}&descending=true"));
        assert_eq!((column(&report, "id")[0].as_str(), column(&report, "id").len()), (Some(&*last), 100), "{sort}");
    }
    let report = game.json(&format!("/api/report?connection={last}"));
    assert!(report["table"]["picked"]["rtt"].as_f64() >= Some(0.3) && !column(&report, "id").contains(&&last.into()));
    let report = game.json(&format!("/api/report?page={}", usize::MAX));
    assert!(report["table"]["page"] == 1 && column(&report, "id").len() == 50);
    assert!(game.get("/api/report?sort=colour").body.contains("unknown variant `colour`"));
}

#[test]
fn every_connection_is_read_though_it_takes_several_ticks() {
    let mut game = Game::new();
    for _ in 0..1_100 {
        game.rig.connect(Client::new(schema(), game.rig.client_config()).unwrap());
    }
    game.rig.tick_until(|rig| rig.server.connections().count() == 1_100);
    assert_eq!(game.json("/api/report")["table"]["total"], 1_100);
}

#[test]
fn rates_and_costs_are_of_what_happened_since_the_page_opened() {
    let mut game = Game::new();
    let (rock, player) = (game.rock(0.0, 0.0), game.rig.join_as(Viewer::at(Vec3::ZERO)));
    game.rig.settle();
    let report = game.json("/api/report");
    assert!(report["rates"].is_null() && report["costs"].is_null() && column(&report, "budgetUsed")[0].is_null());

    // Samples more than 3 s apart are not compared, so a machine that stalls has to try again.
    game.rig.set_links(LinkConfig::lossy(0.3));
    let (connection, start) = (game.rig.connection(player), Instant::now());
    let sent = |game: &Game| game.rig.server.connection_stats(connection).unwrap().link.bytes_sent as f64;
    let (report, bytes_a_tick) = loop {
        assert!(start.elapsed() < HANG);
        let before = sent(&game);
        for wear in 0..200 {
            game.rig.server.set(rock, Rock::WEAR, wear).unwrap();
            game.rig.tick();
        }
        std::thread::sleep(Duration::from_secs(1));
        let report = game.json("/api/report");
        if !report["rates"].is_null() {
            break (report, (sent(&game) - before) / 200.0);
        }
    };

    let number = |value: &Value| value.as_f64().unwrap();
    let (row, bytes) = (&report["table"]["rows"][0], &report["costs"]["bytes"]);
    assert!((number(&bytes["amount"]) / bytes_a_tick - 1.0).abs() < 0.1, "{bytes} against {bytes_a_tick}");
    assert!(number(&part(bytes, &["classes", "Rock", "Rock.wear"])["amount"]) > 0.0);
    assert!(number(&part(&report["costs"]["seconds"], &["serve", "gather", "Graph", "Grid"])["amount"]) > 0.0);
    assert!((0.2..0.45).contains(&number(&row["loss"])) && row["loss"] == report["rates"]["loss"], "{row}");
    let budget_used = number(&row["bytesPerSecond"]) / number(&row["budget"]);
    assert!(budget_used > 0.0 && (number(&row["budgetUsed"]) - budget_used).abs() < 1e-9, "{row}");
    assert!(list(&report["graph"]["children"]).iter().any(|node| node["name"] == "Grid" && node["actors"] == 1));
}
