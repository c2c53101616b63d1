//! Carrying out a [`GuardRequest`] in the running sandbox.
//!
//! The supervisor has given up the right to mount, so this falls to the warden.

use super::placeholders::Placeholders;
use crate::error::{Context, Error, Result};
use crate::jail::guard::Mounter;
use crate::jail::internal_dir::STAND_INS;
use crate::jail::reply;
use crate::plan::{GuardRequest, StandIn, attachment};
use crate::sys::fd;
use crate::sys::mount::{self, Tree};
use crate::sys::process::{self, Fork, SingleThreaded};
use crate::sys::socket::Channel;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

/// Unless it fails, a child of ours answers the host.
pub(super) fn serve(
    fds: Vec<OwnedFd>,
    placeholders: &mut Placeholders,
    single_threaded: SingleThreaded,
    host: &Channel,
) -> Result<()> {
    let Ok([request, namespace, root]) = <[OwnedFd; 3]>::try_from(fds) else {
        return Err(Error::io("out of descriptors"));
    };
    let mut request: GuardRequest = attachment::read(request)?;
    let root = File::from(root);

    // We make these ourselves, since we must hold their locks and remove them.
    placeholders.add_all(&root, &mut request.placeholders)?;

    // A child mounts, so that we stay out of the sandbox's mount namespace.
    if let Fork::Parent { .. } = single_threaded.fork().context("cannot fork")? {
        return Ok(());
    }
    match mount_guards(&request, &namespace, &root) {
        Ok(findings) => reply::done(host, &[findings.as_fd()]),
        Err(error) => reply::failed(host, &error),
    }
    process::exit(0)
}

/// Returns the findings, as an attachment.
fn mount_guards(request: &GuardRequest, namespace: &OwnedFd, root: &File) -> Result<File> {
    mount::join(namespace).context("cannot join the sandbox's mounts")?;

    // They protect nothing, so a failure need not keep the guards from being applied.
    for stand_in in &request.lost_stand_ins {
        let _ = show_again(stand_in, root);
    }

    let findings = Mounter::new(root)?.apply_and_confirm(request);
    attachment::write(&findings)
}

fn show_again(stand_in: &StandIn, root: &File) -> io::Result<()> {
    let Some(target) = fd::find(root, &stand_in.path)? else {
        return Ok(());
    };
    let own_file = Path::new(STAND_INS).join(stand_in.index.to_string());
    Tree::copy_read_only(&own_file)?.attach_onto(&target)
}
