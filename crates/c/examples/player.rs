//! Joins the C server of `server/` with derived types, and prints the world at the end: `player ADDRESS FINGERPRINT`.

use std::error::Error;
use std::time::Duration;

use repgraph::{Call, Client, ClientConfig, ClientEvent, Replicate, Schema, Vec3};
use repgraph_quic::{QuicClient, QuicClientConfig, Trust};

#[derive(Replicate)]
struct Walker {
    #[net(position, precision = 0.25)]
    position: Vec3,
    #[net(max_len = 16)]
    name: String,
    waves: u32,
}

#[derive(Replicate)]
struct Chest {
    #[net(max_len = 8)]
    coins: Vec<u16>,
}

#[derive(Call)]
#[net(message, unreliable)]
struct Stick {
    x: i8,
}

#[derive(Call)]
#[net(server)]
struct Wave {
    times: u8,
}

#[derive(Call)]
#[net(message)]
struct Over;

fn main() -> Result<(), Box<dyn Error>> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let [address, fingerprint] = &words[..] else { return Err("usage: player ADDRESS FINGERPRINT".into()) };
    let schema = Schema::builder().class::<Walker>().class::<Chest>().input::<Stick>().call::<Wave>().call::<Over>();
    let mut config = ClientConfig::default();
    config.login = "rust".into();
    let transport = QuicClientConfig::new(address, Trust::fingerprint(fingerprint.parse()?));
    let mut client = QuicClient::connect(Client::new(schema.build()?, config)?, transport)?;
    loop {
        client.receive();
        while let Some(event) = client.poll_event() {
            match event {
                ClientEvent::Disconnected { reason, .. } => return Err(reason.into()),
                ClientEvent::Message { payload, .. } if payload.is::<Over>() => {
                    print_world(&client);
                    return Ok(());
                }
                _ => {}
            }
        }
        let now = client.now();
        client.advance_clock(now);
        while client.next_input_tick().is_some() {
            client.send_input(Stick { x: -1 })?;
        }
        let has_walked = |it: &Walker| it.position.x < -2.0 && it.waves == 0;
        let own = client.actors().find(|it| it.is_owned() && it.read().as_ref().is_some_and(has_walked));
        if let Some(id) = own.map(|actor| actor.id()) {
            client.call(id, Wave { times: 2 })?;
        }
        client.transmit();
        std::thread::sleep(Duration::from_millis(16));
    }
}

fn print_world(client: &Client) {
    for actor in client.actors() {
        if let Some(Walker { position, name, waves }) = actor.read() {
            println!("walker {} {name} {:.2} {waves}", actor.id(), position.x);
        } else if let Some(Chest { coins }) = actor.read() {
            println!("chest {}{}", actor.id(), coins.iter().map(|count| format!(" {count}")).collect::<String>());
        }
    }
}
