//! The inspector over real sockets, each test against its own on loopback. The page has its own tests, in `browser`.

mod frames;
mod guards;
mod limits;
mod reports;
mod rig;
