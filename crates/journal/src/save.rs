//! A world in a file.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use repgraph::journal::{Encoder, Entry};
use repgraph::{ActorId, Schema, Server, Tick};

use crate::chunks::{ChunkKind, ChunkReader, ChunkWriter, DEFAULT_MEMORY, FileKind, Moment};
use crate::error::{Result, at_path};

/// A server's world at one moment. Capturing it is quick, and it can then be written on any thread.
#[derive(Debug)]
pub struct Save(Entry);

impl Save {
    /// Copies the world, as [`Server::snapshot`] does.
    pub fn capture(server: &Server) -> Self {
        Self(server.snapshot())
    }

    /// Replaces a server's world, as [`Server::restore`] does, and returns the ids of the actors that were left out.
    pub fn restore(&self, server: &mut Server) -> Result<Vec<ActorId>> {
        Ok(server.restore(&self.0)?)
    }

    /// The schema that it was made with.
    pub fn schema(&self) -> &Schema {
        self.0.schema()
    }

    /// The tick that the server was about to run. Make it `first_tick`, if properties hold ticks.
    pub fn tick(&self) -> Tick {
        self.0.tick()
    }

    /// Replaces a file, once all of the new one is on the disk. A write that is cut off leaves the file as it was.
    pub fn write_file(&self, path: impl AsRef<Path>) -> Result<()> {
        at_path(path.as_ref(), |path| {
            let mut file = AtomicWriteFile::open(path)?;
            self.write(&mut file)?;
            Ok(file.commit()?)
        })
    }

    /// Writes it anywhere.
    pub fn write(&self, out: impl Write) -> Result<()> {
        let (mut bytes, moment) = (Vec::new(), Moment::of(&self.0));
        Encoder::default().encode(&self.0, &mut bytes);
        let mut writer = ChunkWriter::start(out, FileKind::Save, self.schema())?;
        writer.write(ChunkKind::KeyframeWithMap, moment, &bytes)?;
        Ok(writer.finish(moment).map(drop)?)
    }

    /// Reads a file, within 2 GiB of memory.
    pub fn read_file(path: impl AsRef<Path>) -> Result<Self> {
        at_path(path.as_ref(), |path| Self::read(File::open(path)?, DEFAULT_MEMORY))
    }

    /// Reads it from anywhere. Fails if that would take more than about `max_memory` bytes.
    pub fn read(input: impl Read, max_memory: usize) -> Result<Self> {
        let (mut reader, schema, offset) = ChunkReader::start(input, FileKind::Save, max_memory)?;
        let header = reader.expect(offset, ChunkKind::KeyframeWithMap)?;
        let bytes = reader.contents(&header)?;
        reader.decode(&mut reader.decoder(&schema), &header, &mut bytes.as_slice()).map(Self)
    }
}
