//! Stages: runs whose changes to the workspace wait until the owner applies them.

mod command;
mod patch;
mod support;
mod view;
