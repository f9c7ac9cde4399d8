//! A report as commands print it.

pub mod json;
pub mod text;
