//! Runs a story on a clean link and on lossy ones.

use std::time::Duration;

use repgraph::{Schema, ServerConfig};
use repgraph_sim::{LinkConfig, Rig};

const LOSSY_SEEDS: u64 = 4;

/// Loses 30% of the datagrams each way, and delays, repeats and reorders the rest.
pub const LOSSY: LinkConfig = LinkConfig::lossy(0.3)
    .with_delay(Duration::from_millis(50))
    .with_duplicates(0.1)
    .with_reordering(0.2, Duration::from_millis(70));

/// Runs the story in a new rig for each link.
pub fn on_each_link(schema: &Schema, story: impl FnMut(&mut Rig)) {
    on_each_link_with(schema, |_| (), story);
}

/// As [`on_each_link`], with changed settings.
pub fn on_each_link_with(schema: &Schema, settings: impl Fn(&mut ServerConfig), mut story: impl FnMut(&mut Rig)) {
    for seed in 0..=LOSSY_SEEDS {
        let mut rig = Rig::with_config(schema.clone(), &settings);
        (rig.seed, rig.link) = (seed, if seed == 0 { LinkConfig::perfect() } else { LOSSY });
        // Shown only if the test fails, where the last line names the run.
        println!("seed {seed}, {} link", if is_clean(&rig) { "clean" } else { "lossy" });
        story(&mut rig);
    }
}

/// Whether this is the run on the clean link.
pub fn is_clean(rig: &Rig) -> bool {
    rig.link == LinkConfig::perfect()
}
