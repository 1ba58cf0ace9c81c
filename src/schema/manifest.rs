//! A schema as JSON. docs/schemas.md describes the format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use struson::reader::{JsonReader, JsonStreamReader, ReaderSettings};
use struson::writer::{JsonStreamWriter, JsonWriter, WriterSettings};
use xxhash_rust::xxh3::xxh3_64;

use super::call::{CallDescriptor, StreamSettings};
use super::descriptor::ClassDescriptor;
use super::types::is_default;
use crate::error::{Error, Result};

const FORMAT: u32 = 1;
pub(crate) const MAX_MANIFEST_BYTES: usize = 4 << 20;
/// Of numbers and containers, with an array's elements counted one by one.
const MAX_TYPE_SIZE: usize = 1 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    format: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) version: String,
    #[serde(default, skip_serializing_if = "is_default")]
    checksum: Option<String>,
    #[serde(default)]
    pub(super) classes: Vec<ClassDescriptor>,
    #[serde(default)]
    pub(super) calls: Vec<CallDescriptor>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) streams: Vec<Stream>,
}

/// The tuning of a named stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stream {
    pub(super) name: String,
    pub(super) settings: StreamSettings,
}

/// Read first, since a later format may differ in everything else.
#[derive(Deserialize)]
struct Format {
    format: u32,
}

impl Manifest {
    pub(super) fn from_json(text: &str) -> Result<Self> {
        if text.len() > MAX_MANIFEST_BYTES {
            return Err(Error::Limit { name: "the size of a manifest, in bytes,", limit: MAX_MANIFEST_BYTES });
        }
        let Format { format } = parse(text, "this is not a manifest")?;
        if format != FORMAT {
            return Err(Error::Invalid(format!(
                "the manifest has format {format}, and this release of repgraph reads format {FORMAT}"
            )));
        }
        let mut manifest: Self = parse(text, "the manifest is wrong")?;
        if manifest.checksum.take().is_some_and(|given| !given.eq_ignore_ascii_case(&manifest.checksum())) {
            return Err(Error::invalid(
                "the manifest was changed or damaged after it was written (if you edited it, remove its \"checksum\")",
            ));
        }
        manifest.check_size().map(|()| manifest)
    }

    fn check_size(&self) -> Result<()> {
        let properties = self.classes.iter().flat_map(ClassDescriptor::types);
        let mut total: usize = 0;
        for of in properties.chain(self.calls.iter().map(|call| &call.payload)) {
            let size = of.size(0).ok_or_else(|| Error::invalid("a type of the manifest nests more than 16 deep"))?;
            total = total.saturating_add(size);
        }
        if total > MAX_TYPE_SIZE {
            return Err(Error::Limit { name: "the number of values in a manifest's types", limit: MAX_TYPE_SIZE });
        }
        Ok(())
    }

    /// Of what it says, so that spacing, line ends and the order of keys do not count.
    fn checksum(&self) -> String {
        format!("{:016x}", xxh3_64(self.to_compact_json().as_bytes()))
    }

    pub(super) fn to_compact_json(&self) -> String {
        Self { format: FORMAT, ..self.clone() }.print(false)
    }

    pub(super) fn to_json(&self) -> String {
        let sealed = Self { format: FORMAT, checksum: Some(self.checksum()), ..self.clone() };
        let pretty = sealed.print(true) + "\n";
        if pretty.len() <= MAX_MANIFEST_BYTES { pretty } else { sealed.print(false) }
    }

    fn print(&self, pretty_print: bool) -> String {
        let mut bytes = Vec::new();
        let mut writer =
            JsonStreamWriter::new_custom(&mut bytes, WriterSettings { pretty_print, ..Default::default() });
        writer.serialize_value(self).expect("the numbers of a schema that was built are finite");
        writer.finish_document().expect("a vector takes any bytes");
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn parse<T: DeserializeOwned>(text: &str, complaint: &str) -> Result<T> {
    let settings = ReaderSettings {
        allow_comments: true,
        allow_trailing_comma: true,
        restrict_number_values: false,
        ..ReaderSettings::default()
    };
    let mut reader = JsonStreamReader::new_custom(text.trim_start_matches('\u{feff}').as_bytes(), settings);
    let value = reader.deserialize_next().map_err(|problem| {
        let line = reader.current_position(false).line_pos.map_or(0, |position| position.line) + 1;
        // The reader's own account of the place counts lines from zero.
        let problem = problem.to_string();
        Error::Invalid(format!(
            "{complaint}: on line {line}, {}",
            problem.split(" at path ").next().unwrap_or_default()
        ))
    })?;
    reader.consume_trailing_whitespace().map_err(|_| Error::Invalid(format!("{complaint}: text follows its end")))?;
    Ok(value)
}

/// A duration as seconds, with `null` for ever.
pub(super) mod seconds {
    use std::time::Duration;

    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(in crate::schema) fn serialize<S: Serializer>(duration: &Duration, out: S) -> Result<S::Ok, S::Error> {
        // A `Time` has run out by then.
        (duration.as_secs() < 1 << 35).then_some(duration.as_secs_f64()).serialize(out)
    }

    pub(in crate::schema) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
        let duration = |seconds| Duration::try_from_secs_f64(seconds).map_err(D::Error::custom);
        Option::deserialize(input)?.map_or(Ok(Duration::MAX), duration)
    }
}

/// A distance, with `null` for infinity, which JSON lacks.
pub(super) mod distance {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(in crate::schema) fn serialize<S: Serializer>(distance: &f32, out: S) -> Result<S::Ok, S::Error> {
        distance.is_finite().then_some(distance).serialize(out)
    }

    pub(in crate::schema) fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<f32, D::Error> {
        Ok(Option::deserialize(input)?.unwrap_or(f32::INFINITY))
    }
}
