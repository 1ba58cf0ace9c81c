//! Reads a recording, from any of its keyframes.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use repgraph::journal::{Decoder, Entry};
use repgraph::{Schema, Tick};

use crate::chunks::{ChunkKind, ChunkReader, DEFAULT_MEMORY, FileKind, HEADER_BYTES, Header, Moment};
use crate::error::{Error, Result, at_path};

/// Four months, at one every ten seconds.
const MAX_KEYFRAMES: usize = 1 << 20;
/// Keeps a huge file of zeros from being read to its start.
const MAX_ZEROS: u64 = 256 << 20;

trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// A recording that is open. Give it to a [`Playback`](crate::Playback), or follow its entries with a
/// [`Mirror`](repgraph::journal::Mirror).
pub struct Replay {
    reader: ChunkReader<Box<dyn Source>>,
    schema: Schema,
    decoder: Decoder,
    keyframes: Vec<Keyframe>,
    /// The last whole chunk.
    last: Header,
    /// The chunk that is being read, with its bytes and how many of them have been.
    open: Option<(Header, Vec<u8>, usize)>,
    next_offset: u64,
    /// The offset of the chunk whose map the decoder has.
    map_offset: Option<u64>,
}

#[derive(Clone, Copy)]
struct Keyframe {
    offset: u64,
    moment: Moment,
    map_offset: u64,
}

impl Replay {
    /// Opens a file, to be read within 2 GiB of memory.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        at_path(path.as_ref(), |path| Self::new(File::open(path)?, DEFAULT_MEMORY))
    }

    /// Opens a recording from anywhere. A world in it that would take more than about `max_memory` bytes is an error.
    ///
    /// This reads only the chunks' headers. Damage inside a chunk is found when that is reached.
    pub fn new(mut input: impl Read + Seek + Send + 'static, max_memory: usize) -> Result<Self> {
        let size = written_size(&mut input)?;
        input.rewind()?;
        let (mut reader, schema, start) =
            ChunkReader::<Box<dyn Source>>::start(Box::new(input), FileKind::Replay, max_memory)?;
        let (mut keyframes, mut last, mut offset) = (Vec::<Keyframe>::new(), None::<Header>, start);
        while last.is_none_or(|last| last.kind != ChunkKind::End)
            && offset + HEADER_BYTES <= size
            && let Some(header) = reader.header(offset)?.filter(|header| header.end() <= size)
        {
            let map_offset = match (header.kind, keyframes.last()) {
                _ if last.is_some_and(|last| header.moment.time < last.moment.time) => Err("time runs backwards"),
                (ChunkKind::KeyframeWithMap, _) => Ok(Some(offset)),
                (ChunkKind::Keyframe, Some(before)) => Ok(Some(before.map_offset)),
                (ChunkKind::Changes, Some(_)) | (ChunkKind::End, _) => Ok(None),
                _ => Err("a chunk is out of place"),
            };
            let map_offset = map_offset.map_err(|cause| header.damaged(cause))?;
            keyframes.extend(map_offset.map(|map_offset| Keyframe { offset, moment: header.moment, map_offset }));
            if keyframes.len() > MAX_KEYFRAMES {
                return Err(Error::invalid(format!(
                    "the number of keyframes in a replay is limited to {MAX_KEYFRAMES}"
                )));
            }
            offset = reader.input.seek(SeekFrom::Start(header.end()))?;
            last = Some(header);
        }
        let last = last.filter(|_| !keyframes.is_empty()).ok_or(Error::CutShort)?;
        let decoder = reader.decoder(&schema);
        Ok(Self { reader, schema, decoder, keyframes, last, open: None, next_offset: start, map_offset: None })
    }

    /// The schema that it was recorded with.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// From its first tick to its last.
    pub fn length(&self) -> Duration {
        self.last.moment.time - self.keyframes[0].moment.time
    }

    /// The recording server's ticks that it holds.
    pub fn ticks(&self) -> RangeInclusive<Tick> {
        self.keyframes[0].moment.tick..=self.last.moment.tick
    }

    /// Whether the recording did not end in order, or the file was cut. It then plays up to its last whole chunk.
    pub fn is_cut_short(&self) -> bool {
        self.last.kind != ChunkKind::End
    }

    /// How far into the recording one of its entries is.
    pub(crate) fn position_of(&self, entry: &Entry) -> Duration {
        Duration::from(entry.time()).saturating_sub(self.keyframes[0].moment.time)
    }

    /// Makes the next entry the last keyframe that is at most `position` into the recording.
    pub fn rewind_to(&mut self, position: Duration) -> Result<()> {
        let time = self.keyframes[0].moment.time.saturating_add(position);
        let keyframe = self.keyframes[self.keyframes.partition_point(|keyframe| keyframe.moment.time <= time) - 1];
        if keyframe.map_offset != keyframe.offset && self.map_offset != Some(keyframe.map_offset) {
            (self.open, self.next_offset) = (None, keyframe.map_offset);
            self.next_entry()?;
        }
        (self.open, self.next_offset) = (None, keyframe.offset);
        Ok(())
    }

    /// The next entry, or `None` at the end. After an error, [rewind](Self::rewind_to) to go on.
    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        loop {
            if let Some((header, bytes, read)) = self.open.as_mut().filter(|(_, bytes, read)| *read < bytes.len()) {
                let mut rest = &bytes[*read..];
                self.map_offset.take_if(|_| header.kind == ChunkKind::KeyframeWithMap);
                let entry = self.reader.decode(&mut self.decoder, header, &mut rest)?;
                self.map_offset =
                    if header.kind == ChunkKind::KeyframeWithMap { Some(header.offset) } else { self.map_offset };
                *read = bytes.len() - rest.len();
                return Ok(Some(entry));
            } else if self.next_offset + HEADER_BYTES > self.last.end() {
                return Ok(None);
            }
            self.open = None;
            self.reader.input.seek(SeekFrom::Start(self.next_offset))?;
            let header = self.reader.header(self.next_offset)?.ok_or(Error::CutShort)?;
            self.open = Some((header, self.reader.contents(&header)?, 0));
            self.next_offset = header.end();
        }
    }
}

/// The file's size, less the run of zeros that a loss of power can leave in place of its last writes.
fn written_size(input: &mut (impl Read + Seek)) -> Result<u64> {
    const LEAST_RUN: u64 = 8;
    let size = input.seek(SeekFrom::End(0))?;
    let (mut written, mut buffer) = (size, [0; 4096]);
    while written > 0 && size - written < MAX_ZEROS {
        let block = &mut buffer[..written.min(4096) as usize];
        written = input.seek(SeekFrom::Start(written - block.len() as u64))?;
        input.read_exact(block)?;
        if let Some(last) = block.iter().rposition(|&byte| byte != 0) {
            written += last as u64 + 1;
            break;
        }
    }
    Ok(if size - written < LEAST_RUN { size } else { written })
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Replay({:?}, {} keyframes)", self.length(), self.keyframes.len())
    }
}
