//! The owner's terminal, which a command, our questions and our messages have to share.

mod approvals;
pub(super) mod feed;
pub(super) mod keyboard;
mod pages;
pub(super) mod question;
pub(super) mod screen;

pub(super) use approvals::start_asking;
