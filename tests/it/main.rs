//! Tests of the built binary, a module per topic. Those that need a cluster are ignored until `tests/run` runs them.
#![cfg(test)]

mod release;
pub mod support;

mod argo;
mod causes;
mod connect;
mod dashboard;
mod demo;
mod deprecations;
mod faults;
mod first_screen;
mod gate;
mod helm;
mod hostile;
mod install;
mod kinds;
mod lab;
mod layers;
mod light;
mod liveness;
mod packages;
mod panes;
mod permissions;
mod pipeline;
mod plan;
mod recording;
mod rollback;
mod secrets;
mod serving;
mod terminal;
mod undo;
