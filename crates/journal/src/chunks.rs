//! What saves and replays have in common: a header, then compressed chunks with checksums.
//! docs/file-formats.md describes the bytes.

use std::io::{self, Read, Write};
use std::time::Duration;

use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use repgraph::journal::{Decoder, Entry};
use repgraph::{Schema, Tick};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::error::{Error, Result};

const MAGIC: &[u8; 8] = b"repgraph";
const FORMAT: u32 = 1;
const FILE_HEADER_BYTES: usize = 16;
const HEADER_WORDS: usize = 8;
pub(crate) const HEADER_BYTES: u64 = 8 * HEADER_WORDS as u64;
/// Higher levels take twice the time, for a few bytes in a hundred.
const COMPRESSION: u8 = 3;
/// What a reader takes if it is given no limit: enough for about a million actors.
pub(crate) const DEFAULT_MEMORY: usize = i32::MAX as usize;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Save,
    Replay,
}

impl FileKind {
    fn tag(self) -> &'static [u8; 4] {
        if self == Self::Save { b"save" } else { b"play" }
    }

    fn name(self) -> &'static str {
        if self == Self::Save { "save" } else { "replay" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ChunkKind {
    Manifest = 1,
    /// A keyframe whose map is not that of the keyframe before, or that is the first.
    KeyframeWithMap,
    Keyframe,
    Changes,
    End,
}

impl ChunkKind {
    const ALL: [Self; 5] = [Self::Manifest, Self::KeyframeWithMap, Self::Keyframe, Self::Changes, Self::End];
}

/// The last entry up to the end of a chunk.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    pub(crate) tick: Tick,
    pub(crate) time: Duration,
}

impl Moment {
    pub(crate) fn of(entry: &Entry) -> Self {
        Self { tick: entry.tick(), time: entry.time().into() }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Header {
    pub(crate) offset: u64,
    pub(crate) kind: ChunkKind,
    pub(crate) moment: Moment,
    length: u64,
    stored_length: u64,
    checksum: u64,
}

impl Header {
    /// Where the next chunk begins.
    pub(crate) fn end(&self) -> u64 {
        (self.offset + HEADER_BYTES).saturating_add(self.stored_length)
    }

    pub(crate) fn damaged(&self, cause: impl ToString) -> Error {
        Error::Damaged { offset: self.offset, cause: cause.to_string() }
    }
}

pub(crate) struct ChunkWriter<W> {
    out: W,
    written: u64,
}

impl<W: Write> ChunkWriter<W> {
    /// Writes the file's header, and the manifest.
    pub(crate) fn start(mut out: W, kind: FileKind, schema: &Schema) -> Result<Self> {
        let manifest = schema.manifest();
        // Better now than on the day that the file is needed.
        Schema::from_manifest(&manifest)?;
        out.write_all(&[&MAGIC[..], kind.tag(), &FORMAT.to_le_bytes()].concat())?;
        let mut writer = Self { out, written: FILE_HEADER_BYTES as u64 };
        writer.write(ChunkKind::Manifest, Moment::default(), manifest.as_bytes())?;
        Ok(writer)
    }

    pub(crate) fn write(&mut self, kind: ChunkKind, Moment { tick, time }: Moment, bytes: &[u8]) -> io::Result<()> {
        let stored = compress_to_vec(bytes, COMPRESSION);
        let lengths = [bytes.len() as u64, stored.len() as u64];
        let words =
            [kind as u64, tick.0, time.as_secs(), time.subsec_nanos().into(), lengths[0], lengths[1], xxh3_64(&stored)];
        let mut header: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
        // Seeded with its place, so that a chunk which was moved or left out is noticed.
        header.extend(xxh3_64_with_seed(&header, self.written).to_le_bytes());
        self.out.write_all(&[header, stored].concat())?;
        self.written += HEADER_BYTES + lengths[1];
        self.out.flush()
    }

    /// Writes the mark that tells a whole file from one that was cut off, and returns the file's size.
    pub(crate) fn finish(mut self, moment: Moment) -> io::Result<u64> {
        self.write(ChunkKind::End, moment, &[]).map(|()| self.written)
    }
}

pub(crate) struct ChunkReader<R> {
    pub(crate) input: R,
    max_memory: usize,
}

impl<R: Read> ChunkReader<R> {
    /// Reads the file's header and the manifest. Returns where the next chunk begins, too.
    pub(crate) fn start(input: R, kind: FileKind, max_memory: usize) -> Result<(Self, Schema, u64)> {
        let mut reader = Self { input, max_memory };
        let start = reader.read_up_to(FILE_HEADER_BYTES as u64)?;
        let begins_as =
            |kind: FileKind| MAGIC.iter().chain(kind.tag()).zip(&start).all(|(wanted, byte)| wanted == byte);
        if !begins_as(kind) {
            let found = [FileKind::Save, FileKind::Replay].into_iter().find(|&other| begins_as(other));
            return Err(Error::Foreign { wanted: kind.name(), found: found.map(FileKind::name) });
        }
        let format = start.get(12..).and_then(|bytes| bytes.try_into().ok()).map(u32::from_le_bytes);
        match format.ok_or(Error::CutShort)? {
            FORMAT => {}
            found => return Err(Error::Format { found, known: FORMAT }),
        }
        let header = reader.expect(FILE_HEADER_BYTES as u64, ChunkKind::Manifest)?;
        let json = String::from_utf8(reader.contents(&header)?).map_err(|problem| header.damaged(problem))?;
        let schema = Schema::from_manifest(&json)?;
        Ok((reader, schema, header.end()))
    }

    /// The memory grows with what is read, so a length that the file does not have takes none.
    fn read_up_to(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.input.by_ref().take(length).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// The input is at `offset`. `None` if the file ends before the header does.
    pub(crate) fn header(&mut self, offset: u64) -> Result<Option<Header>> {
        let bytes = self.read_up_to(HEADER_BYTES)?;
        let Ok(words) = <[_; HEADER_WORDS]>::try_from(bytes.as_chunks().0) else { return Ok(None) };
        let [kind, tick, seconds, nanos, length, stored_length, checksum, own_checksum] = words.map(u64::from_le_bytes);
        let is_intact = own_checksum == xxh3_64_with_seed(&bytes[..bytes.len() - 8], offset) && nanos < 1_000_000_000;
        let kind = ChunkKind::ALL.into_iter().find(|&known| known as u64 == kind).filter(|_| is_intact);
        let kind = kind.ok_or(Error::Damaged { offset, cause: "a chunk's header fails its checksum".into() })?;
        let moment = Moment { tick: Tick(tick), time: Duration::new(seconds, nanos as u32) };
        Ok(Some(Header { offset, kind, moment, length, stored_length, checksum }))
    }

    pub(crate) fn expect(&mut self, offset: u64, kind: ChunkKind) -> Result<Header> {
        let header = self.header(offset)?.ok_or(Error::CutShort)?;
        if header.kind == kind { Ok(header) } else { Err(header.damaged("a chunk is out of place")) }
    }

    /// The input is just past the header.
    pub(crate) fn contents(&mut self, header: &Header) -> Result<Vec<u8>> {
        if header.length.max(header.stored_length) > self.max_memory as u64 / 8 {
            return Err(Error::TooLarge { limit: self.max_memory });
        }
        let stored = self.read_up_to(header.stored_length)?;
        if (stored.len() as u64) < header.stored_length {
            return Err(Error::CutShort);
        } else if xxh3_64(&stored) != header.checksum {
            return Err(header.damaged("a chunk fails its checksum"));
        }
        decompress_to_vec_with_limit(&stored, header.length as usize).map_err(|problem| header.damaged(problem))
    }

    /// Three eighths of the memory go to the world, as much to its map, and the rest to a chunk.
    pub(crate) fn decoder(&self, schema: &Schema) -> Decoder {
        Decoder::new(schema.clone(), self.max_memory / 8 * 3)
    }

    /// Takes one entry off the front of a chunk's bytes.
    pub(crate) fn decode(&self, decoder: &mut Decoder, header: &Header, bytes: &mut &[u8]) -> Result<Entry> {
        match decoder.decode(bytes) {
            Ok(entry) if entry.is_keyframe() == (header.kind != ChunkKind::Changes) => Ok(entry),
            Ok(_) => Err(header.damaged("an entry is in the wrong kind of chunk")),
            Err(repgraph::Error::Limit { .. }) => Err(Error::TooLarge { limit: self.max_memory }),
            Err(problem) => Err(header.damaged(problem)),
        }
    }
}
