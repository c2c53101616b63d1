//! Behaviour, through real sockets and real processes. It needs Rust, Python 3, git and `sh`.
//! The tests with real agents are in `tests/agents`.

mod agents;
mod architecture;
mod command;
mod common;
mod company_proxy;
mod config;
mod containment;
mod direct;
mod faults;
mod journal;
mod library;
mod live_guards;
mod mcp;
mod mcp_files;
mod network;
mod ordinary_work;
mod owner;
mod processes;
mod protocol;
mod publish;
mod released;
mod remote;
mod runs;
mod set_up;
mod stages;
mod surprises;
mod telling;
mod tools;
mod usage;
mod vibe_decoding;
