//! Saves, replays and kill-cams, of one small game.

mod files;
mod game;
mod kill_cams;
mod replays;
mod saves;
