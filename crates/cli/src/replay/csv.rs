//! A recording's movement, in the form of docs/bench.md's recorded match.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use repgraph::{Actor, Server, UpAxis};
use repgraph_journal::Replay;

use super::{rate, walk};

/// Every actor that ever moves has a row in each tick of its life, since a missing row means a despawn.
pub(super) fn export(replay: &mut Replay, source: &Path, path: &Path) -> Result<()> {
    ensure!(path.canonicalize().ok() != source.canonicalize().ok(), "--csv would overwrite the recording");
    let mut movers = BTreeSet::new();
    walk(replay, |entry, mirror| {
        let world = mirror.server().world();
        movers.extend(world.moved().filter(|_| !entry.is_keyframe()).filter_map(|actor| world.id(actor).ok()));
        Ok(())
    })?;
    ensure!(!movers.is_empty(), "nothing moves in it, so there is no movement to export");
    let cannot_write = || format!("--csv: cannot write {}", path.display());
    let (mut out, mut last_tick) = (BufWriter::new(File::create(path).with_context(cannot_write)?), None);
    writeln!(out, "tick,actor,x,y,z,yaw,pitch")?;
    walk(replay, |entry, mirror| {
        let (server, is_new_tick) = (mirror.server(), last_tick.replace(entry.tick()) != Some(entry.tick()));
        for (id, actor) in movers.iter().filter(|_| is_new_tick).filter_map(|&id| Some((id, server.world().find(id)?)))
        {
            let Some(at) = server.world().drawn_position(actor).map(|position| position.as_vec3()) else { continue };
            let [x, y, z] = if server.config().up_axis == UpAxis::Y { at.to_array() } else { [at.x, at.z, 0.0 - at.y] };
            let [yaw, pitch] = ["yaw", "pitch"].map(|name| angle(server, actor, name).unwrap_or_default());
            writeln!(out, "{},{id},{x},{y},{z},{yaw},{pitch}", entry.tick()).with_context(cannot_write)?;
        }
        Ok(())
    })?;
    out.flush().with_context(cannot_write)?;
    let (count, hz) = (movers.len(), rate(replay).unwrap_or(30.0).round());
    eprintln!(
        "Actors that move: {count}. Play them with: repgraph bench small --recording {} --hz {hz}",
        path.display()
    );
    Ok(())
}

/// A float of that name, if it can be in radians.
fn angle(server: &Server, actor: Actor, name: &str) -> Option<String> {
    let angle = server.get(actor, server.world().class(actor)?.property::<f32>(name).ok()?).ok()?;
    (angle.abs() <= std::f32::consts::TAU).then(|| angle.to_string())
}
