//! An authority and its gateways: that players behind them are like any others, and what faults do.

mod faults;
mod game;
mod players;
mod regions;
mod rig;
mod rules;
