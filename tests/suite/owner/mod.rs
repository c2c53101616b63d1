//! The owner's hold on a run: rules, approvals, budgets and the control socket.

mod approvals;
mod control;
mod live_lines;
mod looking_back;
mod network;
mod questions;
mod rules;
mod stopping;
