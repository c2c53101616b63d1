//! Sockets: messages that carry descriptors, who is at the other end, and the loopback interface.

mod channel;
mod connect;
mod create;
mod inspect;
mod loopback;
mod reset;
mod transfer;

pub(crate) use channel::Channel;
pub(crate) use connect::{begin_connecting, unless_joined_to_itself};
#[cfg(feature = "cli")]
pub(crate) use inspect::is_listening;
pub(crate) use inspect::{MAX_PATH, knock, peer, peer_has_ended};
pub(crate) use loopback::{add_to_loopback, raise_loopback};
pub(crate) use reset::reset;
pub(crate) use transfer::{Packet, send};
