//! `stage`: lists stages, and reviews, applies, undoes, fetches or discards one.

mod actions;
mod named;
mod paint;
mod parse;
mod patch;
mod show;
mod stdout;

pub(super) use actions::main;
