//! What a recording holds.

use std::io::Write;

use anyhow::Result;
use indicatif::HumanCount;
use repgraph_journal::Replay;

use super::{rate, walk};
use crate::schema::printable;

pub(super) fn print(replay: &mut Replay, bytes: u64) -> Result<()> {
    let (mut keyframes, mut changes, mut players, mut actors, mut map) = (0, 0, 0, 0, 0);
    walk(replay, |entry, mirror| {
        keyframes += u64::from(entry.is_keyframe());
        changes += if entry.is_keyframe() { 0 } else { entry.actor_count() as u64 };
        players = players.max(mirror.players().count() as u64);
        actors = actors.max(mirror.server().world().len() as u64);
        map = map.max(entry.map().map_or(0, |map| map.len() as u64));
        Ok(())
    })?;
    let (schema, ticks) = (replay.schema(), replay.ticks());
    let classes: Vec<_> = schema.classes().map(|class| class.name()).collect();
    let version = Some(schema.version()).filter(|version| !version.is_empty()).unwrap_or("none");
    let each =
        if changes == 0 { String::new() } else { format!(", {:.2} for each change", bytes as f64 / changes as f64) };
    let rows = [
        (
            "Length",
            format!("{:.1} s{}", replay.length().as_secs_f64(), if replay.is_cut_short() { ", cut short" } else { "" }),
        ),
        (
            "Ticks",
            format!(
                "{} to {}{}",
                ticks.start(),
                ticks.end(),
                rate(replay).map_or(String::new(), |hz| format!(", at {hz:.1} Hz"))
            ),
        ),
        ("Schema", format!("version {version}, hash {:016x}", schema.hash())),
        ("Classes", classes.join(", ")),
        ("Most actors", format!("{}, with a map of {}", HumanCount(actors), HumanCount(map))),
        ("Most players", HumanCount(players).to_string()),
        ("Keyframes", HumanCount(keyframes).to_string()),
        ("Changes to actors", HumanCount(changes).to_string()),
        ("Bytes", format!("{}{each}", HumanCount(bytes))),
    ];
    let mut out = std::io::stdout().lock();
    rows.iter().try_for_each(|(label, value)| Ok(writeln!(out, "{label:<19}{}", printable(value))?))
}
