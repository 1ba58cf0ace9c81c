//! Prediction and rewinding, with a real server and client in virtual time.

mod game;
mod prediction;
mod rewinding;
