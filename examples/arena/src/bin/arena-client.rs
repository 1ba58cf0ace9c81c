//! Joins an `arena-server`: `cargo run -p arena --bin arena-client ADDRESS FINGERPRINT NAME`.
//!
//! A bot plays, and the lines that you type are its chat.

use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use anyhow::{Result, bail};
use arena::protocol::{MAX_LINE, Player, Said, schema};
use arena::{Bot, GameClient, TICK};
use repgraph::{Client, ClientConfig, ClientEvent, DisconnectReason};
use repgraph_quic::{QuicClient, QuicClientConfig, Trust};

fn main() -> Result<()> {
    let Ok([address, fingerprint, name]) = <[String; 3]>::try_from(std::env::args().skip(1).collect::<Vec<_>>()) else {
        bail!("usage: arena-client ADDRESS FINGERPRINT NAME (arena-server prints the first two)");
    };
    let mut config = ClientConfig::default();
    config.login = name.into();
    let transport = QuicClientConfig::new(address, Trust::fingerprint(fingerprint.parse()?));
    let mut client = QuicClient::connect(Client::new(schema()?, config)?, transport)?;
    let (mut game, mut bot) = (GameClient::default(), Bot::new(fastrand::u64(..)));

    let (keyboard, typed) = mpsc::sync_channel(1);
    thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| keyboard.send(line)));
    let (mut next_frame, mut shown_scores) = (Instant::now(), String::new());
    loop {
        client.receive();
        while let Some(event) = client.poll_event() {
            match &event {
                ClientEvent::Connected => println!("You are in. Type a line to chat."),
                ClientEvent::Message { payload, .. } => {
                    if let Some(Said { name, line }) = payload.get() {
                        println!("<{}> {}", name.escape_debug(), line.replace(char::is_control, " "));
                    }
                }
                ClientEvent::Disconnected { reason: reason @ DisconnectReason::ByServer(_), .. } => {
                    println!("{reason}");
                    // The answer spares the server its wait.
                    client.transmit();
                    return Ok(());
                }
                ClientEvent::Disconnected { reason, .. } => bail!("{reason}"),
                _ => {}
            }
            game.handle(&mut client, event)?;
        }
        let mut controls = bot.play(&game);
        controls.say = client.is_connected().then(|| typed.try_recv().ok()).flatten().map(shorten);
        let now = client.now();
        game.step(&mut client, controls, now)?;
        client.transmit();

        let scores = scores(&game);
        if scores != shown_scores {
            println!("Kills/deaths: {scores}");
            shown_scores = scores;
        }
        next_frame = (next_frame + TICK).max(Instant::now());
        thread::sleep(next_frame - Instant::now());
    }
}

fn shorten(mut line: String) -> String {
    while line.len() > MAX_LINE {
        line.pop();
    }
    line
}

fn scores(game: &GameClient) -> String {
    let score = |Player { name, kills, deaths }: &Player| format!("{} {kills}/{deaths}", name.escape_debug());
    let mut scores: Vec<_> = game.world.query::<&Player>().iter().map(score).collect();
    scores.sort();
    scores.join(", ")
}
