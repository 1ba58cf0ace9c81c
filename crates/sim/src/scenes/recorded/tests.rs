//! Files as people save them, and the mistakes that they hold.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use super::{Contents, RecordedLink, Recording, Replay};
use crate::scenes::drift::Scene;
use crate::scenes::play::{Movement, Placement};

const CLEAN: &str = "tick,actor,x,y,z,yaw,pitch
0,ann,1.5,0,2,0.5,0.25
0,bob,4,1,2,1,0
1,ann,2.5,0,2,0.5,0.25
1,bob,4,1,9,1,0
2,ann,3.5,0,2,0.75,0.25
2,bob,4,1,9.5,1,0
";

/// Each mover of one copy, in each step of two laps that start at the file's first tick.
fn played(file: impl AsRef<[u8]>) -> Vec<Vec<Option<Placement>>> {
    let recording = Arc::new(Recording::read(file.as_ref()).unwrap());
    let Contents { ticks, most_at_once: movers, .. } = recording.contents();
    let scene = Scene { connections: 1, actors: movers, movers, side: 0.0 };
    let seed = (0..).find(|&seed| fastrand::Rng::with_seed(seed).u64(..ticks) == 0).unwrap();
    let replay = Replay::new(recording, 10.0, scene, seed);
    (0..movers).map(|mover| (0..2 * ticks).map(|step| replay.recall(mover, step)).collect()).collect()
}

fn each<T>(steps: &[Option<Placement>], part: impl Fn(Placement) -> T) -> Vec<Option<T>> {
    steps.iter().map(|step| step.map(&part)).collect()
}

fn with_rows(change: impl Fn(&str) -> String) -> String {
    CLEAN.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn y_up_becomes_z_up_and_a_jump_or_a_new_lap_is_a_teleport() {
    let [ann, bob] = &played(CLEAN)[..] else { panic!() };
    assert_eq!(each(&ann[..2], |it| it.pose.position), [Some([-0.5, 4.0, 0.0]), Some([0.5, 4.0, 0.0])]);
    assert_eq!(each(&bob[..3], |it| it.pose.velocity), [[0.0; 3], [0.0; 3], [0.0, -5.0, 0.0]].map(Some));
    assert_eq!(each(&ann[2..3], |it| (it.pose.yaw, it.pose.pitch)), [Some((0.75, 0.25))]);
    assert_eq!(each(&bob[1..5], |it| (it.is_teleport, it.life)), [true, false, true, true].map(|it| Some((it, 0))));
    let contents = Recording::read(CLEAN.as_bytes()).unwrap().contents();
    assert_eq!(contents, Contents { rows: 6, ticks: 3, actors: 2, most_at_once: 2, teleports: 1 });
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let forms = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(",0,", ",\u{2212}0,"),
        CLEAN.replace('\n', "\n\n,,,,,,\n"),
        CLEAN.replace("ann", "\"Ann, \"\"the\"\"\nfirst\""),
        CLEAN.trim_end().into(),
        format!("\u{feff}{}\n{rows}", header.to_uppercase()),
        format!("Final, map 2\n\n{CLEAN}"),
        format!("{CLEAN}{CLEAN}"),
        format!("{header}\n{}", rows.lines().rev().collect::<Vec<_>>().join("\n")),
        with_rows(|line| line.split(',').rev().collect::<Vec<_>>().join(",")),
        with_rows(|line| format!("note,{line},")),
        with_rows(|line| if line == header { line.into() } else { format!("900{line}") }),
    ];
    for form in forms {
        assert_eq!(played(&form), played(CLEAN), "{form}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(played(utf16), played(CLEAN));
}

#[test]
fn a_missing_angle_stays_as_it_was() {
    let steps = &played("tick,actor,x,y,z,yaw\n0,a,0,0,0,\n1,a,0,0,0,2\n2,a,0,0,0,")[0];
    assert_eq!(each(&steps[..3], |it| (it.pose.yaw, it.pose.pitch)), [(0.0, 0.0), (2.0, 0.0), (2.0, 0.0)].map(Some));
}

#[test]
fn actors_that_never_meet_take_turns_as_one_mover() {
    let file = "tick,actor,x,y,z\n0,a,0,0,0\n1,a,0,0,0\n2,a,0,0,0\n3,a,0,0,0\n0,b,0,0,0\n1,c,0,0,0\n3,b,0,0,0";
    let [steady, shared] = &played(file)[..] else { panic!() };
    assert_eq!(each(steady, |it| it.life), [Some(0); 8]);
    assert_eq!(each(shared, |it| it.life), [Some(0), Some(1), None, Some(2), Some(3), Some(4), None, Some(5)]);
}

#[test]
fn ticks_that_have_no_rows_are_crossed_in_a_straight_line() {
    let steps = &played("tick,actor,x,y,z\n-2,a,0,0,0\n2,a,4,0,0")[0];
    assert_eq!(each(&steps[..5], |it| it.pose.position[0]), [-2.0, -1.0, 0.0, 1.0, 2.0].map(Some));
}

#[test]
fn a_bad_row_is_named_by_its_line_and_column() {
    let cases = [
        ("3,ann,1,oops,2,0,0", "line 9, column 4 (y): \"oops\" is not a number"),
        ("3,ann,NaN,0,2,0,0", "line 9, column 3 (x)"),
        ("3,ann,1,0,,0,0", "line 9, column 5 (z): \"\" is empty"),
        ("3,ann,1e9,0,2,0,0", "line 9, column 3 (x): \"1e9\" is over 50000 m"),
        ("3,ann,\"1,234\",0,2,0,0", "line 9, column 3 (x): \"1,234\" has another decimal mark"),
        ("3,ann,1,0,2,90,0", "line 9, column 6 (yaw): \"90\" is over a full turn"),
        ("3.5,ann,1,0,2,0,0", "line 9, column 1 (tick): \"3.5\" is not a whole number"),
        ("3,,1,0,2,0,0", "line 9, column 2 (actor)"),
        ("3,ann,1,0,2,0", "line 9, column 7 (pitch): the row ends"),
        ("3,\"ann,1,0,2,0,0\n4,ann,1,0,2,0,0", "line 9, column 3 (x): the row ends"),
        ("3,ann,1,5,0,2,0,0", "line 9, column 8: the header has only 7"),
        ("1,ann,1,0,2,0,0", "line 9, columns tick and actor: \"ann\" has another row for tick 1, on line 4"),
    ];
    for (row, message) in cases {
        for ending in ["\n", "\r\n", "\r"] {
            let error = Recording::read(format!("{CLEAN}\n{row}").replace('\n', ending).as_bytes()).unwrap_err();
            assert!(error.to_string().starts_with(message), "{row}: {error}");
        }
    }
}

#[test]
fn a_file_that_is_no_recording_is_told_why() {
    let cases = [
        ("", "there is no header with the columns tick, actor, x, y, z"),
        ("title\nframe;actor;x;y;z\n", "line 2: the header has no column tick"),
        ("tick,actor,x,y,z,X\n", "two columns x"),
        ("tick,actor,x,y,z\n", "no rows"),
        ("tick,actor,x,y,z\n0,a,0,0,0", "at least two"),
        ("tick,actor,x,y,z\n3.000,a,0,0,0", "line 2, column 1 (tick): \"3.000\" may be a fraction or thousands"),
    ];
    for (file, message) in cases {
        let error = Recording::read(file.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(message), "{file}: {error}");
    }
}

#[test]
fn a_row_or_a_name_that_is_too_long_is_refused() {
    let error = |file: &mut dyn Read| Recording::read(file).unwrap_err().to_string();
    for endless in [b'"', b'a', b',', b'\n'] {
        let message = error(&mut CLEAN.as_bytes().chain(std::io::repeat(endless)));
        assert!(message.starts_with("line 8: the row is over 1 MiB"), "{message}");
    }
    assert!(error(&mut CLEAN.replace("bob", &"b".repeat(1025)).as_bytes()).ends_with("is over 1024 bytes"));
}

#[test]
fn three_decimals_are_a_fraction_once_another_number_has_shown_the_mark() {
    let link = RecordedLink::read(&b"sent_ms,round_trip_ms\n0.000,23.456"[..]).unwrap();
    assert_eq!(link.best_round_trip(), Duration::from_micros(23_456));
}

#[test]
fn a_link_keeps_each_round_trip_until_the_next_packet_and_loops() {
    let link = RecordedLink::read(&b"Round trip ms;Sent ms\n;5100\n30;5000\n20,5;5200"[..]).unwrap();
    let at = |ms| link.round_trip_at(Duration::from_millis(ms)).map(|time| time.as_micros());
    assert_eq!([0, 99, 100, 299, 300].map(at), [Some(30_000), Some(30_000), None, Some(20_500), Some(30_000)]);
    assert_eq!(link.best_round_trip(), Duration::from_micros(20_500));
}

#[test]
fn a_bad_link_is_told_why() {
    let cases = [
        ("0,-1", "line 2, column 2 (round_trip_ms): \"-1\" is not from 0"),
        (",20", "line 2, column 1 (sent_ms)"),
        ("0,\"10,241\"", "may be a fraction or thousands"),
        ("0,\n50,", "nothing would arrive"),
    ];
    for (rows, message) in cases {
        let error = RecordedLink::read(format!("sent_ms,round_trip_ms\n{rows}").as_bytes()).unwrap_err();
        assert!(error.to_string().contains(message), "{rows}: {error}");
    }
}
