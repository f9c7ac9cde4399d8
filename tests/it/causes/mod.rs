//! The diagnosis, on a real cluster.

mod cases;
mod control_plane;
mod hindsight;
