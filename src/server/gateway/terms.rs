//! What a gateway takes from its authority, so that a client cannot tell the two apart.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::edition::EarlierBuild;
use crate::entry::bytes::{put, take};
use crate::error::{Error, Result};
use crate::replication::scheduler::weights::PriorityWeights;
use crate::schema::Schema;
use crate::server::config::ServerConfig;
use crate::spatial::UpAxis;

/// Declares the settings that go as they are.
macro_rules! plain_settings {
    ($($name:ident: $type:ty,)*) => {
        #[derive(Serialize, Deserialize)]
        struct PlainSettings {
            $($name: $type,)*
        }

        impl PlainSettings {
            fn of(config: &ServerConfig) -> Self {
                Self { $($name: config.$name,)* }
            }

            fn put_in(self, config: &mut ServerConfig) {
                $(config.$name = self.$name;)*
            }
        }
    };
}

plain_settings! {
    budget: Option<u32>,
    congestion_control: bool,
    datagram_size: usize,
    keep_alive: Duration,
    timeout: Duration,
    login_timeout: Duration,
    max_login_bytes: usize,
    max_actors: usize,
    max_channels: usize,
    max_range_changes: Option<usize>,
    max_kept_actors: usize,
    max_levels: usize,
    max_reliable_queue: usize,
    max_call_bytes: usize,
    max_calls_per_second: u32,
    max_queued_call_bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub(in crate::server) struct Terms {
    manifest: String,
    earlier: Vec<(String, Vec<(u64, u64)>)>,
    is_y_up: bool,
    weights: (f32, [(f32, f32); 4]),
    settings: PlainSettings,
}

impl Terms {
    pub(in crate::server) fn encode(schema: &Schema, config: &ServerConfig) -> Vec<u8> {
        let PriorityWeights { view_target, in_view, far_ahead, far_behind, near_behind } = config.weights;
        let terms = Self {
            manifest: schema.compact_manifest(),
            earlier: config.earlier.iter().map(|build| (build.schema.compact_manifest(), build.maps.clone())).collect(),
            is_y_up: config.up_axis == UpAxis::Y,
            weights: (view_target, [in_view, far_ahead, far_behind, near_behind]),
            settings: PlainSettings::of(config),
        };
        let mut bytes = Vec::new();
        put(&mut bytes, &terms);
        bytes
    }

    /// Puts the authority's settings in `config`, and returns its schema: `own`, if that is given and is the same.
    pub(super) fn decode(mut bytes: &[u8], own: Option<&Schema>, config: &mut ServerConfig) -> Result<Schema> {
        let Self { manifest, earlier, is_y_up, weights, settings } = take(&mut bytes)?;
        let (view_target, [in_view, far_ahead, far_behind, near_behind]) = weights;
        let build =
            |(manifest, maps): (String, _)| Ok(EarlierBuild { schema: Schema::from_manifest(&manifest)?, maps });
        config.earlier = earlier.into_iter().map(build).collect::<Result<_>>()?;
        config.up_axis = if is_y_up { UpAxis::Y } else { UpAxis::Z };
        config.weights = PriorityWeights { view_target, in_view, far_ahead, far_behind, near_behind };
        settings.put_in(config);
        let theirs = Schema::from_manifest(&manifest)?;
        match own {
            Some(own) if own.compact_manifest() == manifest => Ok(own.clone()),
            Some(own) => Err(Error::Invalid(format!(
                "the authority's schema (version {:?}) differs from this gateway's (version {:?}), if only in its \
                 tuning: run the same build on both",
                theirs.version(),
                own.version()
            ))),
            None => Ok(theirs),
        }
    }
}
