//! `--record`, `replay` and `schema`, as a user runs them.

use std::path::PathBuf;
use std::process::Command;

struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        std::fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    /// Its exit code, and all that it printed.
    fn run(&self, line: &str) -> (i32, String) {
        let output =
            Command::new(env!("CARGO_BIN_EXE_repgraph")).current_dir(&self.0).args(line.split(' ')).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    #[track_caller]
    fn expect(&self, line: &str, code: i32, words: &[&str]) {
        let (actual, printed) = self.run(line);
        assert!(actual == code && words.iter().all(|words| printed.contains(words)), "{line} gave {actual}: {printed}");
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.0.join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.join(name)).unwrap()
    }
}

#[test]
fn a_recorded_bench_is_described_and_its_movement_plays_in_the_bench_again() {
    let folder = Folder::new("round-trip");
    folder.expect(
        "bench crowd --connections 6 --actors 6 --movers 6 --warmup 58 --ticks 2 --record a.replay",
        0,
        &["Bytes recorded for each"],
    );
    folder.expect("replay a.replay --info", 0, &["2.0 s", "at 30.0 Hz", "Most players       6"]);
    folder.expect("replay a.replay --csv a.csv", 0, &["--recording a.csv --hz 30"]);
    folder.expect(
        "bench crowd --connections 6 --ticks 2 --recording a.csv --hz 30",
        0,
        &["360 rows, 60 ticks, 6 actors"],
    );
    folder.expect("replay a.replay --csv a.replay", 1, &["would overwrite the recording"]);
}

#[test]
fn a_recorded_match_comes_out_as_it_went_in() {
    let folder = Folder::new("same-moves");
    let rows = (0..40).map(|tick| format!("{tick},ann,{},{},{},1.5,0\n", tick as f32 / 2.0, tick as f32 / 4.0, tick));
    folder.write("in.csv", format!("tick,actor,x,y,z,yaw,pitch\n{}", rows.collect::<String>()));
    folder.expect(
        "bench crowd --connections 1 --actors 1 --movers 1 --warmup 0 --ticks 6 --recording in.csv --hz 20 --record a.replay",
        0,
        &[],
    );
    folder.expect("replay a.replay --csv out.csv", 0, &["--hz 20"]);
    let text = String::from_utf8(folder.read("out.csv")).unwrap();
    let rows: Vec<Vec<f32>> =
        text.lines().skip(1).map(|row| row.split(',').map(|it| it.parse().unwrap()).collect()).collect();
    let is_a_step =
        |pair: &[Vec<f32>]| (2..5).zip([0.5, 0.25, 1.0]).all(|(at, by)| (pair[1][at] - pair[0][at] - by).abs() < 0.02);
    assert!(rows.windows(2).filter(|pair| is_a_step(pair)).count() >= 4 && (rows[0][5] - 1.5).abs() < 0.02, "{text}");
}

#[test]
fn demo_and_serve_record_too() {
    let folder = Folder::new("live");
    folder.expect("demo --listen 127.0.0.1:0 --seconds 2 --record town.replay", 0, &[]);
    folder.expect("serve crowd --listen 127.0.0.1:0 --seconds 2 --record crowd.replay", 0, &[]);
    for (file, words) in [("town.replay", "Villager"), ("crowd.replay", "Most actors        500")] {
        let (code, printed) = folder.run(&format!("replay {file} --info"));
        assert!(code == 0 && printed.contains(words) && !printed.contains("cut short"), "{printed}");
    }
}

#[test]
fn a_file_that_is_cut_damaged_foreign_or_unwritable_is_named() {
    let folder = Folder::new("bad-files");
    folder.expect("bench crowd --connections 6 --warmup 98 --ticks 2 --record a.replay", 0, &[]);
    let mut bytes = folder.read("a.replay");
    folder.write("cut.replay", &bytes[..bytes.len() - 100]);
    folder.expect("replay cut.replay --info", 0, &["the file is cut short, and plays up to tick"]);
    let last = bytes.len() - 100;
    bytes[last] ^= 1;
    folder.write("bad.replay", bytes);
    folder.expect("replay bad.replay --info", 1, &["bad.replay: the file is damaged at byte"]);
    folder.write("notes.txt", "not a replay");
    folder.expect("replay notes.txt", 1, &["notes.txt: this is not a repgraph replay"]);
    folder.expect("bench crowd --connections 2 --record no/such/folder", 1, &["--record: cannot write no/such/folder"]);
}

#[test]
fn the_exit_code_of_a_diff_says_whether_old_clients_can_stay() {
    let folder = Folder::new("diff");
    let manifest = |name: &str, of: &str| {
        format!(
            r#"{{"format": 1, "classes": [{{"name": "Door", "properties": [{{"name": "{name}", "type": {of}}}]}}]}}"#
        )
    };
    let old = manifest("is_open", r#""bool""#);
    folder.write("old.json", &old);
    folder.write(
        "utf16.json",
        "\u{feff}".encode_utf16().chain(old.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    folder.write("angle.json", manifest("angle", r#"{"angle": {"bits": 8}}"#));
    folder.write("text.json", manifest("is_open", r#"{"string": {"max_len": 9}}"#));
    folder.expect("schema diff old.json utf16.json", 0, &["Nothing changed"]);
    folder.expect(
        "schema diff old.json angle.json",
        0,
        &["Door.angle was added", "Door.is_open was removed", "can stay"],
    );
    folder.expect(
        "schema diff old.json text.json",
        1,
        &["BREAKING: Door.is_open changed from bool to String", "cannot stay, and old saves and replays do not"],
    );
    folder.write("initial.json", manifest("is_open", r#""bool", "condition": "initial_only""#));
    folder.expect("schema diff old.json initial.json", 1, &["from always to initial_only", "Old saves do."]);
    folder.expect("schema diff old.json missing.json", 2, &["missing.json"]);
}

#[test]
fn a_name_in_a_manifest_never_becomes_code() {
    let folder = Folder::new("types");
    let class = r#"{"name": "keyof", "properties": [{"name": "a\"*/\nevil();", "type": "bool"}]}"#;
    folder.write("odd.json", format!(r#"{{"format": 1, "classes": [{class}]}}"#));
    folder.expect("schema types odd.json", 0, &["interface keyof_ {", r#""a\"*/\u000aevil();": boolean;"#]);
    folder.expect("schema types odd.json --lang c", 0, &["bool a____evil___;"]);
    folder.expect("schema types odd.json --lang C#", 0, &["Flag AEvil;"]);
    for language in ["ts", "c", "csharp"] {
        assert!(!folder.run(&format!("schema types odd.json --lang {language}")).1.contains("\nevil"));
    }
    let class = r#"{"name": "A", "properties": [{"name": "B", "type": "bool"}], "components": [{"name": "B", "optional": true}]}"#;
    folder.write("clash.json", format!(r#"{{"format": 1, "classes": [{class}]}}"#));
    folder.expect("schema types clash.json", 2, &["both a property and an optional component"]);
}
