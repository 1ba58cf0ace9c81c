//! Bots that play as clients in the server's own process.

use anyhow::Result;
use arena::protocol::schema;
use arena::{Bot, GameClient};
use repgraph::{Client, ClientConfig, ConnectionId};
use repgraph_quic::QuicServer;

pub(crate) struct Bots(Vec<Seat>);

struct Seat {
    connection: ConnectionId,
    client: Client,
    game: GameClient,
    bot: Bot,
}

impl Bots {
    pub(crate) fn join(server: &mut QuicServer, count: u8) -> Result<Self> {
        let seat = |number| {
            let mut config = ClientConfig::default();
            config.login = format!("bot {number}").into();
            let (client, bot) = (Client::new(schema()?, config)?, Bot::new(fastrand::u64(..)));
            Ok(Seat { connection: server.connect_local()?, client, game: GameClient::default(), bot })
        };
        (1..=count).map(seat).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn play(&mut self, server: &mut QuicServer) -> Result<()> {
        let now = server.now();
        while let Some((connection, datagram)) = server.poll_local_datagram() {
            if let Some(seat) = self.0.iter_mut().find(|seat| seat.connection == connection) {
                seat.client.handle_datagram(&datagram, now).ok();
            }
        }
        for Seat { connection, client, game, bot } in &mut self.0 {
            while let Some(event) = client.poll_event() {
                game.handle(client, event)?;
            }
            let controls = bot.play(game);
            game.step(client, controls, now)?;
            while let Some(datagram) = client.poll_datagram(now) {
                server.handle_datagram(*connection, datagram, now).ok();
            }
        }
        Ok(())
    }
}
