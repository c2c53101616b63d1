//! The owner's hold on a run: rules, approvals, budgets and the control socket.

mod approvals;
mod control;
mod network;
mod rules;
mod stopping;
