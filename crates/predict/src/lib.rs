//! Prediction and rewinding for [`repgraph`], on its public API.
//!
//! A [`Predictor`] runs the player's own actors ahead on the client, and mends them when the server disagrees. A
//! [`Rewind`] keeps where actors have been on the server, so that a shot is judged by what its shooter saw.

mod frame;
mod predictor;
mod rewind;
mod track;

pub use self::predictor::{Predict, Prediction, Predictor};
pub use self::rewind::{Moment, Rewind, Seen};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/prediction.md")]
struct Manual;
