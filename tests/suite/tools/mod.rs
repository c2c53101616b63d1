//! Closures and commands as tools.

mod closures;
mod commands;
mod declarations;
mod programs;
