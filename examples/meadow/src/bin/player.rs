use std::time::Duration;

use anyhow::bail;
use meadow::{Step, Walker, schema};
use repgraph::{Client, ClientConfig, ClientEvent};
use repgraph_quic::{QuicClient, QuicClientConfig, Trust};

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [address, fingerprint, name] = &arguments[..] else { bail!("usage: player ADDRESS FINGERPRINT NAME") };
    let mut config = ClientConfig::default();
    config.login = name.clone().into_bytes();
    let route = QuicClientConfig::new(address, Trust::fingerprint(fingerprint.parse()?));
    let mut client = QuicClient::connect(Client::new(schema()?, config)?, route)?;

    // Reading the keyboard blocks, and the client must not.
    let (keyboard, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| keyboard.send(line)));
    loop {
        client.receive();
        while let Some(event) = client.poll_event() {
            show(&client, event)?;
        }
        let own = client.actors_of::<Walker>().find(|walker| walker.is_owned()).map(|walker| walker.id());
        if let Some(own) = own
            && let Ok(line) = lines.try_recv()
        {
            line.chars().filter_map(step_for).try_for_each(|step| client.call(own, step))?;
        }
        client.transmit();
        std::thread::sleep(Duration::from_millis(16));
    }
}

fn step_for(key: char) -> Option<Step> {
    match key {
        'w' => Some(Step::North),
        's' => Some(Step::South),
        'd' => Some(Step::East),
        'a' => Some(Step::West),
        _ => None,
    }
}

fn show(client: &Client, event: ClientEvent) -> anyhow::Result<()> {
    match event {
        ClientEvent::Spawned(notice) | ClientEvent::Changed(notice, _) => {
            if let Some(Walker { name, position }) = client.actor(notice.id).and_then(|walker| walker.read()) {
                println!("{name:?} is at {}, {}", position.x, position.y);
            }
        }
        ClientEvent::Removed(_, why, remains) => {
            println!("{:?} is gone: {why:?}", remains.replica().get(Walker::NAME).unwrap_or_default());
        }
        ClientEvent::Disconnected { reason, .. } => bail!("{reason}"),
        _ => {}
    }
    Ok(())
}
