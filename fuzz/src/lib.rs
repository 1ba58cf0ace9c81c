//! What the fuzz targets share: a game that uses everything on the wire, and a link that tampers with it.

pub mod game;
pub mod inputs;
pub mod inspect;
pub mod script;
pub mod session;
pub mod stored;
pub mod types;
