//! Stages: runs whose changes to the workspace wait until the owner applies them.

mod command;
mod patch;
mod refusals;
mod served;
mod support;
mod view;
