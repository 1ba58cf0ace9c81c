//! Nothing that shares a tight budget or a limit is shut out by the rest.

use std::time::Duration;

use repgraph::{Call, Client, ClientEvent, LevelId, Replicate, Schema, Vec3};
use repgraph_sim::{LinkConfig, Rig};

#[derive(Replicate)]
#[net(linger = 0)]
struct Post {
    #[net(position)]
    position: Vec3,
}

#[derive(Call)]
#[net(message)]
struct Download(Vec<u8>);

#[derive(Call)]
#[net(message, unreliable)]
struct Voice(Vec<u8>);

fn schema() -> Schema {
    Schema::builder().class::<Post>().call::<Download>().call::<Voice>().build().unwrap()
}

#[test]
fn a_download_leaves_room_for_an_unreliable_call_larger_than_a_ticks_allowance() {
    let mut rig = Rig::with_config(schema(), |config| config.budget = Some(16_000));
    rig.tick_length = Duration::from_secs(1) / 60;
    let player = rig.join();
    rig.server.send(rig.connection(player), Download(vec![1; 100_000])).unwrap();
    rig.run(30);
    rig.server.send(rig.connection(player), Voice(vec![2; 900])).unwrap();
    rig.run(14);
    let heard = |event: &ClientEvent| matches!(event, ClientEvent::Message { payload, .. } if payload.is::<Voice>());
    assert!(rig.take_events(player).iter().any(heard));
}

#[test]
fn a_stream_that_was_quiet_has_saved_up_no_claim_on_the_budget() {
    let mut rig = Rig::with_config(schema(), |config| config.budget = Some(2000));
    rig.link = LinkConfig::perfect().with_delay(Duration::from_millis(100));
    let player = rig.join();
    let posts = [(); 20].map(|()| rig.server.spawn(Post { position: Vec3::ZERO }).unwrap());
    let mut silence = 0;
    for tick in 0..400 {
        rig.server.set_positions(posts.map(|post| (post, [tick as f32 / 10.0, 0.0, 0.0]))).unwrap();
        if tick % 5 == 0 {
            rig.server.send(rig.connection(player), Download(vec![1; if tick == 300 { 10_000 } else { 1 }])).unwrap();
        }
        rig.tick();
        let changed = rig.take_events(player).iter().any(|event| matches!(event, ClientEvent::Changed(..)));
        silence = if changed || tick < 300 { 0 } else { silence + 1 };
        assert!(silence < 8, "no state for {silence} ticks");
    }
}

#[test]
fn a_client_whose_calls_fill_its_budget_still_acks() {
    let mut rig = Rig::new(schema());
    rig.tick_length = Duration::from_secs(1) / 60;
    let mut config = rig.client_config();
    config.budget = Some(1000);
    let player = rig.connect(Client::new(schema(), config).unwrap());
    rig.tick_until(|rig| rig.client(player).is_connected());
    for _ in 0..60 * 60 {
        rig.peers[player].client.send(Voice(vec![0; 4])).unwrap();
        rig.tick();
    }
    assert!(rig.client(player).is_connected());
}

#[test]
fn an_actor_that_left_no_longer_waits_for_a_channel() {
    let mut rig = Rig::with_config(schema(), |config| config.max_channels = 1);
    let player = rig.join();
    rig.server.spawn(Post { position: Vec3::ZERO }).unwrap();
    let passer = rig.server.spawn(Post { position: Vec3::ZERO }).unwrap();
    rig.run(30);
    assert!(!rig.client(player).is_caught_up());
    rig.server.set_position(passer, [1000.0; 3]).unwrap();
    rig.run(30);
    assert!(rig.client(player).is_caught_up());
}

#[test]
fn level_reports_do_not_count_as_calls() {
    let mut rig = Rig::with_config(schema(), |config| config.max_calls_per_second = 10);
    let mut client = Client::new(schema(), rig.client_config()).unwrap();
    (0..100).for_each(|level| client.set_level_loaded(LevelId(level), true).unwrap());
    let player = rig.connect(client);
    rig.run(30);
    assert!(rig.client(player).is_connected());
}
