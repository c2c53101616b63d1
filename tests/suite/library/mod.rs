//! The library as an embedder uses it.

mod config;
pub mod copy;
mod finishing;
mod helper;
mod pitfalls;
mod run_agents;
mod run_vibe;
mod shell;
