//! The inspector, as one more plugin.

use std::sync::{Mutex, PoisonError};

use bevy_app::prelude::*;
use bevy_ecs::prelude::*;
use bevy_platform::cell::SyncCell;
use repgraph_inspect::Inspector;

use crate::plugin::NetSystems;
use crate::server::NetServer;

/// Serves a live page of who sees what, and why: `InspectorPlugin::new(Inspector::start()?)`.
pub struct InspectorPlugin(Mutex<Option<Inspector>>);

#[derive(Resource)]
struct Page(SyncCell<Inspector>);

impl InspectorPlugin {
    /// Shows the app's [`NetServer`] in this inspector, whenever there is one.
    pub fn new(inspector: Inspector) -> Self {
        Self(Mutex::new(Some(inspector)))
    }
}

impl Plugin for InspectorPlugin {
    fn build(&self, app: &mut App) {
        let Some(inspector) = self.0.lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
        log::info!("the inspector is at {}", inspector.url());
        let update = |mut page: ResMut<Page>, mut server: ResMut<NetServer>| page.0.get().update(&mut server);
        app.insert_resource(Page(SyncCell::new(inspector)));
        app.add_systems(FixedPostUpdate, update.after(NetSystems::Send).run_if(resource_exists::<NetServer>));
    }
}
