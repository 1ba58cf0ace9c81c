//! One message to every client.

use repgraph::{Call, ClientState, DisconnectReason, Schema};
use repgraph_sim::Rig;

use crate::on_client;

#[derive(Call)]
#[net(message)]
struct News(#[net(max_len = 500)] String);

fn rig() -> Rig {
    Rig::with_config(Schema::builder().call::<News>().build().unwrap(), |config| config.max_reliable_queue = 4000)
}

#[test]
fn a_broadcast_ends_a_client_whose_queue_is_full_and_reaches_the_others() {
    let mut rig = rig();
    let (reader, sleeper) = (rig.join(), rig.join());
    rig.peers[sleeper].is_stalled = true;
    for _ in 0..20 {
        rig.server.broadcast(News("x".repeat(400))).unwrap();
        rig.tick();
    }
    rig.peers[sleeper].is_stalled = false;
    rig.settle();
    assert_eq!(on_client::<News>(&rig, reader).len(), 20);
    assert!(matches!(rig.client(sleeper).state(), ClientState::Disconnected(DisconnectReason::Limit(_))));
}

#[test]
fn a_broadcast_with_a_bad_value_is_an_error_that_changes_nothing() {
    let mut rig = rig();
    let reader = rig.join();
    assert!(rig.server.broadcast(News("x".repeat(501))).is_err());
    rig.settle();
    assert_eq!(on_client::<News>(&rig, reader).len(), 0);
    assert!(rig.client(reader).is_connected());
}
