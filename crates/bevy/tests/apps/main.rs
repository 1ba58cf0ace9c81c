//! Whole apps, headless and in virtual time, but for those on real sockets.

mod entities;
mod events;
mod modes;
mod pawns;
mod rig;
