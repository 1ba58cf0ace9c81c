//! The manifest's JSON.

use repgraph::{Replicate, Schema};

use crate::builds::{new, old};

const KEPT: &str = include_str!("format-1.json");

fn error_of(json: &str) -> String {
    Schema::from_manifest(json).unwrap_err().to_string()
}

fn with_type(of: &str) -> String {
    format!(r#"{{"format": 1, "classes": [{{"name": "A", "properties": [{{"name": "b", "type": {of}}}]}}]}}"#)
}

#[test]
fn a_file_of_format_1_opens_and_is_written_again_to_the_byte() {
    let schema = Schema::from_manifest(KEPT).unwrap();
    assert_eq!((schema.hash(), schema.version()), (new::schema().hash(), "1.1"));
    assert_eq!((schema.manifest().as_str(), new::schema().manifest().as_str()), (KEPT, KEPT));
}

#[test]
fn a_schema_that_is_rebuilt_has_the_same_hash_and_tuning() {
    #[derive(Replicate)]
    #[net(linger = never, cull_distance = f32::INFINITY, hold = 0.1, frequency = 7.3, transient, routing = static)]
    struct Odd {
        #[net(precision = 1.0 / 3.0, range = -0.1..=1e5)]
        third: f64,
        #[net(precision = 1e-200)]
        tiny: f64,
        pairs: [(u64, i8); 5],
    }
    for schema in [old::schema(), Schema::builder().class::<Odd>().build().unwrap()] {
        let rebuilt = Schema::from_manifest(&schema.manifest()).unwrap();
        assert_eq!(rebuilt.hash(), schema.hash());
        assert!(
            rebuilt.classes().zip(schema.classes()).all(|(a, b)| (a.name(), a.settings()) == (b.name(), b.settings()))
        );
    }
}

#[test]
fn it_opens_as_editors_save_it() {
    let commented = KEPT.replacen('{', "{ // Do not edit.\n", 1).replace("\n}\n", ",\n}");
    for text in [format!("\u{feff}{KEPT}"), KEPT.replace('\n', "\r\n"), KEPT.replace("  ", "\t"), commented] {
        assert_eq!(Schema::from_manifest(&text).unwrap().hash(), new::schema().hash());
    }
}

#[test]
fn a_damaged_a_foreign_and_a_newer_one_are_told_apart() {
    assert!(error_of(&KEPT.replace("0.01", "0.02")).contains("changed or damaged"));
    assert!(error_of(r#"{"name": "a package"}"#).contains("this is not a manifest"));
    assert!(error_of(r#"{"format": 2, "classes": 7}"#).contains("has format 2"));
    assert!(error_of(&" ".repeat(5 << 20)).contains("the size of a manifest"));
    assert!((0..KEPT.len() - 1).step_by(7).all(|end| Schema::from_manifest(&KEPT[..end]).is_err()));
}

#[test]
fn a_mistake_in_one_that_is_written_by_hand_is_named() {
    let nested = format!("{}\"bool\"{}", r#"{"option": "#.repeat(17), "}".repeat(17));
    for (of, complaint) in [
        ("\n\n\"boolean\"", "on line 3, unknown variant `boolean`"),
        (r#"{"integer": {"bits": 7}}"#, "A.b: bits is 7"),
        (r#"{"integer": {"bits": 8, "range": [0, 300]}}"#, "within the type"),
        (r#"{"float": {"bits": 32, "precison": 1}}"#, "unknown field `precison`"),
        (r#"{"enum": {"variants": []}}"#, "needs a variant"),
        (r#"{"array": {"len": 9999, "of": {"array": {"len": 9999, "of": "bool"}}}}"#, "the number of values"),
        (&nested, "nests more than 16 deep"),
    ] {
        assert!(error_of(&with_type(of)).contains(complaint), "{}", error_of(&with_type(of)));
    }
}
