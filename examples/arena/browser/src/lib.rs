//! The arena's client in a page. It is the same [`GameClient`] as in a terminal: JavaScript only reads keys and draws.

mod scene;

use anyhow::Result;
use arena::protocol::{Intent, MAX_LINE, Step, Weapon, schema};
use arena::{Controls, GameClient};
use repgraph::{Client, ClientConfig, ClientEvent, DisconnectReason};
use repgraph_web::{WebClient, WebClientConfig};
use wasm_bindgen::prelude::*;

use crate::scene::Scene;

#[wasm_bindgen]
extern "C" {
    /// What page/main.js passes in.
    pub type Page;

    /// The step along x and y, the aim, and the weapon: 0 for none, 1 for the rifle and 2 for a grenade.
    #[wasm_bindgen(method)]
    fn controls(this: &Page) -> Vec<f32>;

    #[wasm_bindgen(method, js_name = takeLine)]
    fn take_line(this: &Page) -> Option<String>;

    #[wasm_bindgen(method)]
    fn show(this: &Page, scene_json: &str);

    #[wasm_bindgen(method)]
    fn end(this: &Page, how: &str, why: &str);
}

/// Joins a server, and plays until the connection ends.
#[wasm_bindgen]
pub fn play(server: &str, fingerprints: Vec<String>, name: &str, page: Page) -> Result<(), JsError> {
    let (mut config, mut transport) = (ClientConfig::default(), WebClientConfig::new(server));
    (config.login, transport.fingerprints) = (name.into(), fingerprints);
    let client = match WebClient::connect(Client::new(schema()?, config)?, transport) {
        Err(repgraph_web::Error::Unsupported(why)) => {
            page.end("unsupported", &why);
            return Ok(());
        }
        client => client?,
    };
    let mut player = Player { page, game: GameClient::default(), scene: Scene::default(), has_joined: false };
    client.run(move |client| {
        if let Err(error) = player.frame(client) {
            client.disconnect(error.to_string());
        }
    });
    Ok(())
}

struct Player {
    page: Page,
    game: GameClient,
    scene: Scene,
    has_joined: bool,
}

impl Player {
    fn frame(&mut self, client: &mut WebClient) -> Result<()> {
        while let Some(event) = client.poll_event() {
            match &event {
                ClientEvent::Connected => self.has_joined = true,
                ClientEvent::Disconnected { reason, .. } => self.end(reason),
                event => self.scene.note(client, event),
            }
            self.game.handle(client, event)?;
        }
        if client.is_connected() {
            let (controls, now) = (self.controls(), client.now());
            let intent = controls.intent;
            self.game.step(client, controls, now)?;
            self.page.show(&self.scene.take_json(client, &self.game, intent));
        }
        Ok(())
    }

    fn controls(&self) -> Controls {
        let [x, y, aim, weapon] = self.page.controls().try_into().unwrap_or([0.0; 4]);
        let trigger = [None, Some(Weapon::Rifle), Some(Weapon::Grenade)].get(weapon as usize).copied().flatten();
        let mut say = self.page.take_line();
        while let Some(line) = say.as_mut().filter(|line| line.len() > MAX_LINE) {
            line.pop();
        }
        Controls { intent: Intent { step: Step([x as i8, y as i8]), aim, trigger }, say }
    }

    fn end(&self, reason: &DisconnectReason) {
        let why = match reason {
            DisconnectReason::TimedOut => "the server stopped answering".into(),
            DisconnectReason::Refused(why) | DisconnectReason::ByServer(why) | DisconnectReason::Transport(why) => {
                why.clone()
            }
            reason => reason.to_string(),
        };
        let how = match reason {
            DisconnectReason::Refused(_) | DisconnectReason::Mismatch(_) => "refused",
            _ if self.has_joined => "cutOff",
            _ => "unreachable",
        };
        self.page.end(how, &why);
    }
}
