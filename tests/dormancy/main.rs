//! Dormancy and map actors: a sleeping world costs nothing, and no race leaves a client wrong.

mod calls;
mod fixture;
mod flush;
mod kept;
mod map;
mod map_reset;
mod modes;
mod races;
mod routing;
