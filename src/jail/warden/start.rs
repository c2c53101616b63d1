//! The warden's life: take the plan, fork the supervisor, watch, and clean up.

use super::cleanup::HostCleanup;
use super::watch::Watcher;
use crate::error::{Context, Error, Result};
use crate::jail::{kill, reply, supervisor};
use crate::plan::message::{Message, ToWarden};
use crate::plan::{Plan, Tally, attachment};
use crate::sys::process::{self, Fork, SingleThreaded};
use crate::sys::rights::Resource;
use crate::sys::signal::{self, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGTERM, Signals};
use crate::sys::socket::Channel;
use crate::sys::{Pid, entry, mount, rights};
use std::os::fd::OwnedFd;
use std::os::unix::process::parent_id;
use std::{env, fs, io};

/// What comes with [`ToWarden::SetUp`].
struct SetUp {
    plan: Plan,
    tally: Tally,
    supervisor_channel: Channel,
    stage_lock: Option<OwnedFd>,
}

/// What both sides have after the supervisor is forked.
struct Forked {
    side: Fork,
    single_threaded: SingleThreaded,
    warden_process: OwnedFd,
}

/// Returns when the sandbox has ended: once in the warden, and once in the supervisor.
pub(crate) fn main(host: Pid) -> io::Result<()> {
    shed_inheritance()?;
    let watcher = Watcher {
        host_channel: Channel::from(entry::take_stdin()?),
        host_process: process::pidfd(host)?,
        child_signals: Signals::new(&[SIGCHLD])?,
    };

    // Checked after the pidfd is open, so that it cannot name a stranger.
    if parent_id() != host as u32 {
        return Ok(());
    }

    if let Some(set_up) = receive_set_up(&watcher.host_channel)? {
        run_sandbox(set_up, watcher);
    }
    Ok(())
}

/// Undoes what the embedding process passed on, so that none of it reaches a command.
fn shed_inheritance() -> io::Result<()> {
    entry::close_inherited()?;

    // A signal that is ignored stays so across exec.
    signal::reset_all();
    // A service manager signals every process of a unit, and we must stay to clean up after the
    // host. SIGCHLD is blocked so that it can be read from a descriptor.
    signal::block_only(&[SIGCHLD, SIGPIPE, SIGHUP, SIGINT, SIGTERM])?;

    process::set_name(c"agent-warden");
    env::set_current_dir("/")
}

/// `None` means that the host gave up before it had a plan.
fn receive_set_up(host: &Channel) -> io::Result<Option<SetUp>> {
    let Some(packet) = host.receive()? else {
        return Ok(None);
    };
    if ToWarden::decode(&packet.bytes)? != ToWarden::SetUp {
        return Err(io::Error::other("the sandbox is not set up yet"));
    }

    let mut fds = packet.fds.into_iter();
    let mut next_fd = || {
        fds.next()
            .ok_or_else(|| io::Error::other("out of descriptors"))
    };
    let plan: Plan = attachment::read(next_fd()?)?;
    let tally = next_fd()?;
    let supervisor_channel = next_fd()?;
    let stage_lock = plan.stage.is_some().then(next_fd).transpose()?;

    Ok(Some(SetUp {
        plan,
        stage_lock,
        tally: tally.into(),
        supervisor_channel: supervisor_channel.into(),
    }))
}

fn run_sandbox(mut set_up: SetUp, watcher: Watcher) {
    let stage_lock = set_up.stage_lock.take();
    let mut cleanup = HostCleanup::default();
    let forked = match fork_supervisor(&mut set_up.plan, &mut cleanup) {
        Ok(forked) => forked,
        Err(error) => {
            reply::failed(&set_up.supervisor_channel, &error);
            cleanup.remove_all();
            return;
        }
    };

    match forked.side {
        Fork::Child => {
            // The warden's channel, and its handles on the host, must not enter the sandbox.
            drop(watcher);
            drop(cleanup);
            drop(stage_lock);

            supervisor::main(
                forked.single_threaded,
                &set_up.plan,
                set_up.tally,
                &set_up.supervisor_channel,
                &forked.warden_process,
            );
        }
        Fork::Parent { child: supervisor } => {
            // The host learns of the supervisor's end from its channel, so we may keep no copy.
            drop(set_up);

            // However the watch ends, by an error too, the sandbox ends with it.
            let _ = watcher.watch(
                supervisor,
                &mut cleanup.placeholders,
                forked.single_threaded,
            );
            kill::kill_all(&watcher.child_signals, |_| {});
            cleanup.remove_all();
            drop(stage_lock);
        }
    }
}

fn fork_supervisor(plan: &mut Plan, cleanup: &mut HostCleanup) -> Result<Forked> {
    let single_threaded = SingleThreaded::check()?;
    if plan.view.is_some() {
        enter_user_namespace().map_err(Error::into_unsupported)?;
    }

    // We hold a descriptor for each folder that has a placeholder.
    let inherited_open_files = rights::raise_open_files()?;
    // In the user namespace, so that we make nothing that we will lack the right to remove.
    cleanup.create_planned(plan)?;

    // If the supervisor dies, what ran below it comes to us.
    process::adopt_orphans()?;
    // And if we die, this tells the supervisor.
    let warden_process = process::pidfd(std::process::id() as Pid)?;

    let side = single_threaded.fork().context("cannot fork")?;
    if let Fork::Child = side {
        // The supervisor passes on to commands the limit that it finds.
        rights::set_limit(Resource::OpenFiles, inherited_open_files)?;
    }
    Ok(Forked {
        side,
        single_threaded,
        warden_process,
    })
}

/// Our next child becomes the first process of a new pid namespace.
///
/// The mount namespace is left to the supervisor, or its change of root would move us too.
fn enter_user_namespace() -> Result<()> {
    // Read first: in the new namespace they have no number until they are mapped.
    let uid = rights::uid();
    let gid = rights::gid();
    mount::unshare(mount::CLONE_NEWUSER | mount::CLONE_NEWPID)
        .context("cannot make a user namespace")?;

    // Only the owner's ids exist inside, each as itself. The kernel takes a map of groups from an
    // ordinary user only once `setgroups` is denied.
    write_own_setting("setgroups", "deny")?;
    write_own_setting("uid_map", &format!("{uid} {uid} 1"))?;
    write_own_setting("gid_map", &format!("{gid} {gid} 1"))
}

fn write_own_setting(name: &str, text: &str) -> Result<()> {
    fs::write(format!("/proc/self/{name}"), text).context(format_args!("cannot write {name}"))
}
