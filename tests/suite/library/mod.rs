//! The library as an embedder uses it.

mod config;
mod finishing;
mod helper;
mod pitfalls;
mod shell;
