//! The C API. `include/repgraph.h` is written from it, and opens with the rules for pointers and threads.
//!
//! For wasm32 it has only the client, with no sockets, and is the engine of the npm package.
#![allow(clippy::missing_safety_doc, reason = "the header's opening has the one contract that every function shares")]
#![allow(unsafe_op_in_unsafe_fn, reason = "each unsafe call only passes that contract on")]
#![cfg_attr(
    target_family = "wasm",
    allow(dead_code, unused_imports, reason = "a browser downloads only what it calls")
)]

mod access;
pub mod client;
#[cfg(not(target_family = "wasm"))]
pub mod declare;
pub mod handles;
pub mod layout;
#[cfg(not(target_family = "wasm"))]
mod plain;
mod pointers;
pub mod schema;
#[cfg(not(target_family = "wasm"))]
pub mod server;
pub mod status;
pub mod value;
/// cbindgen:ignore
#[cfg(target_family = "wasm")]
mod wasm;
