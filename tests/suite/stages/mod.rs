//! Stages: runs whose changes to the workspace wait until the owner applies them.

mod support;
mod view;
