//! Saves, replays and kill-cams for a [`repgraph`] server.
//!
//! | To | Use |
//! |---|---|
//! | Keep a world across a restart or a patch | [`Save`] |
//! | Record a match | [`Recorder`] |
//! | Watch it through an ordinary client | [`Replay`] and [`Playback`] |
//! | Show a player the last seconds as another saw them | [`KillCam`] and [`ClipPlayer`] |
#![forbid(unsafe_code)]
#![warn(missing_debug_implementations)]

// A module imports only from those above it.
mod error;

mod chunks;

mod save;

mod recorder;

mod replay;

mod screening;

mod playback;

mod clip;

mod kill_cam;

pub use self::clip::{ClipPart, ClipPlayer};
pub use self::error::{Error, Result};
pub use self::kill_cam::{Clip, KillCam};
pub use self::playback::{Playback, Viewpoint};
pub use self::recorder::{Recorded, Recorder};
pub use self::replay::Replay;
pub use self::save::Save;

/// Runs the code in the manual as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../../docs/saves.md")]
    struct Saves;
    #[doc = include_str!("../../../docs/replays.md")]
    struct Replays;
}
