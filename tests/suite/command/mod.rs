//! The command line.

mod doctor;
mod exec;
mod run;
mod serve;
mod usage;
