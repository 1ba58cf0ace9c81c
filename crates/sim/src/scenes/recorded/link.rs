//! A recorded link: the round trip of packets that were sent one after another.

use std::io::Read;
use std::time::Duration;

use super::table::{Columns, Row, read_rows};
use super::{FileError, Result};

const COLUMNS: Columns = Columns { required: &["sent_ms", "round_trip_ms"], optional: &[] };
/// Room for milliseconds since 1970, which an `f64` still holds to the microsecond.
const MAX_SENT_MS: f64 = 1e13;
/// Five minutes: far past any timeout, and within the time that the bench waits for a client to catch up.
const MAX_ROUND_TRIP_MS: f64 = 300_000.0;

/// A link's round trip over time, in a loop.
#[derive(Debug)]
pub struct RecordedLink {
    /// In order of sending, with the first at zero.
    packets: Vec<Packet>,
    length: Duration,
    best_round_trip: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Packet {
    sent: Duration,
    /// `None` if it was lost.
    round_trip: Option<Duration>,
}

impl RecordedLink {
    /// Reads a CSV file of `sent_ms,round_trip_ms`, with its rows in any order. An empty round trip is a lost packet.
    pub fn read(file: impl Read) -> Result<Self> {
        let mut packets = Vec::new();
        read_rows(file, COLUMNS, |row| {
            let sent = time_of(row, "sent_ms", MAX_SENT_MS)?;
            let sent = sent.ok_or_else(|| row.error("sent_ms", "is empty, and needs a number"))?;
            packets.push(Packet { sent, round_trip: time_of(row, "round_trip_ms", MAX_ROUND_TRIP_MS)? });
            Ok(())
        })?;
        packets.sort_unstable();
        let (first, last) = (packets[0].sent, packets[packets.len() - 1].sent);
        packets.iter_mut().for_each(|packet| packet.sent -= first);
        let Some(best_round_trip) = packets.iter().filter_map(|packet| packet.round_trip).min() else {
            return Err(FileError("round_trip_ms is empty in every row, so nothing would arrive".into()));
        };
        // The last packet stands for as long as the mean one does.
        let mean_gap = (last - first) / (packets.len() as u32 - 1).max(1);
        Ok(Self { packets, length: (last - first + mean_gap).max(Duration::from_millis(1)), best_round_trip })
    }

    /// The time after which it repeats.
    pub fn length(&self) -> Duration {
        self.length
    }

    /// The shortest round trip.
    pub fn best_round_trip(&self) -> Duration {
        self.best_round_trip
    }

    /// The round trip of the last packet that was sent by this time, or `None` if that was lost.
    pub fn round_trip_at(&self, time: Duration) -> Option<Duration> {
        let in_lap = time.as_nanos() % self.length.as_nanos();
        self.packets[self.packets.partition_point(|packet| packet.sent.as_nanos() <= in_lap) - 1].round_trip
    }
}

fn time_of(row: &Row, column: &str, most_ms: f64) -> Result<Option<Duration>> {
    let Some(ms) = row.optional_number(column)? else { return Ok(None) };
    row.refuse_grouping(column)?;
    if !(0.0..=most_ms).contains(&ms) {
        return Err(row.error(column, format!("is not from 0 to {most_ms} milliseconds")));
    }
    Ok(Some(Duration::from_micros((ms * 1e3).round() as u64)))
}
