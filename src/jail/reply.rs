//! How the warden and the supervisor answer the host.
//!
//! A reply that cannot be sent is dropped. The host is then gone, or it will miss the reply and end
//! the sandbox.

use crate::error::Error;
use crate::plan::message::{Message, Reply};
use crate::sys::socket::Channel;
use std::os::fd::BorrowedFd;

pub(super) fn done(host: &Channel, fds: &[BorrowedFd]) {
    let _ = Reply::Done.send(host, fds);
}

pub(super) fn failed(host: &Channel, error: &Error) {
    let _ = Reply::failure(error).send(host, &[]);
}
