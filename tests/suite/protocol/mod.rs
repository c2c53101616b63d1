//! Vibe's protocol: the wire, the reply table, the lanes and the socket's file.

mod endings;
mod handshake;
mod lanes;
mod replies;
mod socket_file;
mod support;
mod wire;
