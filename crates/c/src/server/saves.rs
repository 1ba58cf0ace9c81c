//! A world in a file.

use std::ffi::c_char;

use repgraph_journal::{Error, Save};

use super::with_server;
use crate::handles::Handle;
use crate::pointers::text;
use crate::status::{Failure, Status};

fn failure(path: &str, error: Error) -> Failure {
    match error {
        Error::Io(named) => Status::Io.because(named.to_string()),
        Error::Engine(_) => Status::Invalid.because(format!("{path}: {error}")),
        _ => Status::Io.because(format!("{path}: {error}")),
    }
}

/// Saves the world, and waits for the disk. A write that is cut off leaves the file as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_save(server: Handle, path: *const c_char) -> Status {
    with_server(server, |it| {
        let path = text(path, "path")?;
        Save::capture(&it.engine).write_file(path).map_err(|error| failure(path, error))
    })
}

/// Replaces the world with a save, in which actors keep their ids. Unless it is null, `lost` gets how many were left out
/// because the schema no longer has their class.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn repgraph_server_restore(server: Handle, path: *const c_char, lost: *mut usize) -> Status {
    with_server(server, |it| {
        let path = text(path, "path")?;
        let restored = Save::read_file(path).and_then(|save| save.restore(&mut it.engine));
        let left_out = restored.map_err(|error| failure(path, error))?;
        if !lost.is_null() {
            lost.write_unaligned(left_out.len());
        }
        Ok(())
    })
}
