//! The plugin, and where its systems run.

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use repgraph::ClassSettings;

use crate::client::{self, NetClient};
use crate::inputs::Step;
use crate::protocol::Protocol;
use crate::server;

/// Adds replication to an app, which is then alone until it has a [`NetServer`](crate::NetServer) or a [`NetClient`].
///
/// A server ticks once in each of Bevy's fixed steps. The app needs Bevy's `TimePlugin`.
#[derive(Clone, Debug)]
pub struct RepgraphPlugin {
    pub(crate) precision: f64,
    pub(crate) class: ClassSettings,
}

impl Default for RepgraphPlugin {
    fn default() -> Self {
        Self { precision: 0.01, class: ClassSettings::default() }
    }
}

impl RepgraphPlugin {
    /// Sets the step that translations are rounded to, which is 0.01 at first.
    #[must_use]
    pub fn with_precision(self, precision: f64) -> Self {
        Self { precision, ..self }
    }

    /// Tunes the entities that have no [class of their own](crate::AppExt::replicate_on), such as their cull distance.
    #[must_use]
    pub fn with_class(mut self, tune: impl FnOnce(&mut ClassSettings)) -> Self {
        tune(&mut self.class);
        self
    }
}

/// The plugin's systems, to order a game's own by.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NetSystems {
    /// Takes in what has come: a server in `FixedPreUpdate`, and a client in `PreUpdate`, where it also smooths.
    Receive,
    /// Runs [`Step`]: the authority in `FixedUpdate`, and a client in `RunFixedMainLoop`, just before the fixed steps.
    Step,
    /// Sends: a server in `FixedPostUpdate`, and a client in `PostUpdate`.
    Send,
}

/// A run condition for the game's rules: true on a server and alone, and false on a client.
pub fn is_authority(client: Option<Res<NetClient>>) -> bool {
    client.is_none()
}

impl Plugin for RepgraphPlugin {
    fn build(&self, app: &mut App) {
        app.insert_resource(Protocol { plugin: self.clone(), ..Protocol::default() }).init_schedule(Step);
        server::add_systems(app);
        client::add_systems(app);
    }
}
