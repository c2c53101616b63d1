//! A sandbox at the far end of a command such as `ssh HOST` or `docker exec -i BOX`.

mod sandbox;

pub use sandbox::{RemoteSandbox, RemoteSandboxBuilder};
