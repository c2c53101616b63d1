//! Remounting a stage's view in the running sandbox, so that it shows the workspace as it is now.

use crate::error::{Context, Error, Result};
use crate::jail::reply;
use crate::sys::mount;
use crate::sys::process::{self, Fork, SingleThreaded};
use crate::sys::socket::Channel;
use std::os::fd::OwnedFd;

/// Unless it fails, a child of ours answers the host.
pub(super) fn serve(
    fds: Vec<OwnedFd>,
    single_threaded: SingleThreaded,
    host: &Channel,
) -> Result<()> {
    let Ok([namespace, top]) = <[OwnedFd; 2]>::try_from(fds) else {
        return Err(Error::io("out of descriptors"));
    };

    // A child does it, so that we stay out of the sandbox's mount namespace.
    if let Fork::Parent { .. } = single_threaded.fork().context("cannot fork")? {
        return Ok(());
    }
    match mount::join(&namespace).and_then(|()| mount::remount(&top.into())) {
        Ok(()) => reply::done(host, &[]),
        Err(error) => reply::failed(host, &error.into()),
    }
    process::exit(0)
}
