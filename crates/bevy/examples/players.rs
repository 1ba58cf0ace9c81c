//! Players who walk: `cargo run --example players` hosts, and prints the command that joins.

use std::time::Duration;

use bevy::app::ScheduleRunnerPlugin;
use bevy::prelude::*;
use bevy::time::common_conditions::on_timer;
use repgraph::{ClientConfig, ServerConfig};
use repgraph_bevy::prelude::*;
use repgraph_quic::{Identity, QuicClientConfig, QuicServerConfig, Trust};

#[derive(Component, Replicate)]
struct Player(#[net(max_len = 16)] String);

#[derive(Call, Clone, Default)]
#[net(message, unreliable)]
struct Stick(#[net(precision = 0.01, range = -1.0..=1.0)] Vec2);

fn main() -> Result {
    let mut app = App::new();
    app.add_plugins(MinimalPlugins.set(ScheduleRunnerPlugin::run_loop(Duration::from_millis(16))))
        .add_plugins(RepgraphPlugin::default())
        .replicate::<Player>()
        .replicate_input::<Stick>()
        .add_observer(join)
        .add_observer(leave)
        .add_systems(Step, walk)
        .add_systems(Update, (steer, show.run_if(on_timer(Duration::from_secs(1)))));

    if let [_, address, fingerprint, name] = &std::env::args().collect::<Vec<_>>()[..] {
        let mut config = ClientConfig::default();
        config.login = name.clone().into();
        let transport = QuicClientConfig::new(address, Trust::fingerprint(fingerprint.parse()?));
        app.insert_resource(NetClient::connect(app.world().resource(), config, transport)?);
    } else {
        let mut transport = QuicServerConfig::new(Identity::generate()?);
        transport.listen.set_port(0);
        let mut server = NetServer::bind(app.world().resource(), ServerConfig::default(), transport)?;
        let quic = server.quic().ok_or("it was just bound")?;
        println!("cargo run --example players {} {} NAME", quic.local_addr(), quic.fingerprint());
        // Without the local player, it is a dedicated server.
        app.insert_resource(server).world_mut().spawn((LocalPlayer, Login(b"host".into())));
    }
    app.run();
    Ok(())
}

fn join(joined: On<Add, Connection>, logins: Query<&Login>, mut commands: Commands) -> Result {
    let name = logins.get(joined.entity)?.0.escape_ascii().take(16).map(char::from).collect();
    commands.spawn((Replicated, Transform::default(), Player(name), OwnedBy(joined.entity), Possessed));
    Ok(())
}

fn leave(left: On<Disconnected>, mut commands: Commands) {
    println!("{}", left.reason.to_string().escape_debug());
    match left.connection {
        Some(player) => _ = commands.entity(player).despawn_related::<Owns>(),
        None => _ = commands.write_message(AppExit::error()),
    }
}

/// The server runs this for every pawn, and a client for its own, ahead of the server.
fn walk(mut pawns: Query<(&Controls<Stick>, &mut Transform)>, time: Res<Time>) {
    for (controls, mut transform) in &mut pawns {
        transform.translation += controls.value.0.extend(0.0) * 6.0 * time.delta_secs();
    }
}

/// A game with a window reads its keys here.
fn steer(mut stick: ResMut<LocalInput<Stick>>, time: Res<Time>) {
    stick.0 = Stick(Vec2::from_angle(time.elapsed_secs()));
}

fn show(players: Query<(&Player, &Transform, Has<Owned>)>) {
    for (Player(name), transform, is_own) in &players {
        println!("{} is at {:.1}{}", name.escape_debug(), transform.translation, if is_own { " (you)" } else { "" });
    }
}
