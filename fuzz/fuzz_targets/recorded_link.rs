//! Any bytes as a recorded link. One that is accepted must repeat, and have no round trip below its best.
#![no_main]

use std::io::Read;

use repgraph_sim::scenes::recorded::RecordedLink;

/// Headers to put first, since a fuzzer is slow to find one.
const HEADERS: [&str; 3] = ["", "sent_ms,round_trip_ms\n", "round_trip_ms;sent_ms\n"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, rows)) = bytes.split_first() else { return };
    let header = HEADERS[usize::from(choice) % HEADERS.len()];
    let Ok(link) = RecordedLink::read(header.as_bytes().chain(rows)) else { return };

    for time in (0..=16).map(|sixteenths| link.length() * sixteenths / 16) {
        let round_trip = link.round_trip_at(time);
        assert!(round_trip.is_none_or(|it| it >= link.best_round_trip()));
        assert_eq!(round_trip, link.round_trip_at(time + link.length()));
    }
});
