//! The warden: it stays outside the sandbox, and cleans up whatever else dies.

use super::{confine, kill, supervisor};
use crate::error::{Context, Error, Result};
use crate::plan::message::{LACKING, NO, YES, soon};
use crate::plan::{Guard, Plan};
use crate::sys::fd::{self, Watch};
use crate::sys::process::{self, Change, Pid, SingleThreaded};
use crate::sys::signal::{self, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGTERM, Signals};
use crate::sys::socket::Channel;
use crate::sys::{entry, mount, rights};
use std::fs::{self, File};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// In the warden's environment, with the host's pid.
pub(crate) const MARKER: &str = "AGENT_SOCKET_WARDEN";

entry::before_main!(DIVERT, divert);

extern "C" fn divert() {
    if let Some(host) = std::env::var_os(MARKER) {
        let host = host
            .to_str()
            .and_then(|pid| pid.parse().ok())
            .filter(|_| !entry::is_privileged_exec());
        process::exit(host.and_then(|host| main(host).ok()).map_or(2, |()| 0));
    }
}

/// The program to start as the warden: our own, if running it again would reach [`divert`].
pub(crate) fn program() -> Result<PathBuf> {
    if entry::is_privileged_exec() {
        return Err(Error::invalid(
            "a set-user-id program, or one with file capabilities, cannot start a sandbox",
        ));
    }
    if let Some(helper) = std::env::var_os("AGENT_SOCKET_HELPER") {
        return Ok(helper.into());
    }
    let stat = fs::read("/proc/self/stat").context("cannot read /proc/self/stat")?;
    let stat = String::from_utf8_lossy(&stat);
    // Fields 26 and 27 bound the code of the program that the kernel loaded.
    let mut code = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .skip(23)
        .map(str::parse::<usize>);
    match (code.next(), code.next()) {
        (Some(Ok(start)), Some(Ok(end)))
            if (start..end).contains(&(*std::hint::black_box(&DIVERT) as usize)) =>
        {
            Ok("/proc/self/exe".into())
        }
        _ => Err(Error::invalid(
            "agent-socket is in a shared library, or its program was started through ld.so",
        )
        .help(
            "set AGENT_SOCKET_HELPER to the path of the agent-socket command of the same version",
        )),
    }
}

fn decode<T: serde::de::DeserializeOwned>(file: OwnedFd) -> io::Result<T> {
    Ok(serde_json::from_str(&io::read_to_string(File::from(
        file,
    ))?)?)
}

/// Tells the host yes, perhaps with descriptors, or no and why.
pub(super) fn report(to: &Channel, outcome: Result<&[BorrowedFd]>) {
    let _ = match outcome {
        Ok(fds) => to.send(&[YES], fds, soon()),
        Err(error) => to.send(
            &[
                &[if error.is_unsupported() { LACKING } else { NO }],
                error.to_string().as_bytes(),
            ]
            .concat(),
            &[],
            soon(),
        ),
    };
}

fn main(host: Pid) -> io::Result<()> {
    entry::close_inherited()?;
    signal::reset_all();
    // A service manager signals every process of a unit, and we must stay to clean up after the host.
    signal::block_only(&[SIGCHLD, SIGPIPE, SIGHUP, SIGINT, SIGTERM])?;
    process::set_name(c"agent-warden");
    std::env::set_current_dir("/")?;
    let to_host = Channel(entry::take_stdin()?);
    let host_process = process::pidfd(host)?;
    let signals = Signals::new(&[SIGCHLD])?;
    // Checked after the pidfd is open, so that it cannot name a stranger.
    if std::os::unix::process::parent_id() != host as u32 {
        return Ok(());
    }
    let Some((_, fds)) = to_host.receive()? else {
        return Ok(());
    };
    let Ok([plan, jobs]) = <[OwnedFd; 2]>::try_from(fds) else {
        return Ok(());
    };
    let (plan, jobs): (Plan, _) = (decode(plan)?, Channel(jobs));

    let mut litter = HostCleanup::default();
    match prepare(&plan, &mut litter)
        .and_then(|(alone, me)| Ok((alone, me, alone.fork().context("cannot fork")?)))
    {
        Err(error) => report(&jobs, Err(error)),
        Ok((alone, warden, None)) => {
            drop((
                to_host,
                host_process,
                signals,
                std::mem::take(&mut litter.locks),
            ));
            supervisor::main(alone, &plan, jobs, &warden);
            return Ok(());
        }
        Ok((alone, _, Some(supervisor))) => {
            drop((jobs, plan));
            let _ = rights::forbid_tracing()
                .and_then(|()| watch(alone, supervisor, &to_host, &host_process, &signals));
            kill::kill_all(&signals);
        }
    }
    litter.remove_scratch();
    litter.remove_placeholders();
    Ok(())
}

fn prepare(plan: &Plan, litter: &mut HostCleanup) -> Result<(SingleThreaded, OwnedFd)> {
    let alone = SingleThreaded::check()?;
    litter.make(plan)?;
    if plan.view.is_some() {
        confine::enter_user_namespace().map_err(Error::into_unsupported)?;
    }
    process::adopt_orphans()?;
    Ok((alone, process::pidfd(std::process::id() as Pid)?))
}

/// Returns when the host or the supervisor is done for, and adds guards on request until then.
fn watch(
    alone: SingleThreaded,
    supervisor: Pid,
    to_host: &Channel,
    host: &OwnedFd,
    signals: &Signals,
) -> io::Result<()> {
    loop {
        let mut watches = [
            Watch::read(host),
            Watch::read(signals),
            Watch::read(to_host),
        ];
        fd::poll(&mut watches, None)?;
        signals.take();
        loop {
            match process::reap_any() {
                Change::Ended(pid, _) if pid != supervisor => {}
                Change::Nothing if !watches[0].ready() => break,
                _ => return Ok(()),
            }
        }
        if watches[2].ready() {
            let Some((_, fds)) = to_host.receive()? else {
                return Ok(());
            };
            // The supervisor has given up the right to mount. A child keeps us out of its namespace.
            if alone.fork()?.is_none() {
                report(to_host, add_guards(fds).map(|()| &[][..]));
                process::exit(0);
            }
        }
    }
}

fn add_guards(fds: Vec<OwnedFd>) -> Result<()> {
    let [guards, namespace] = fds
        .try_into()
        .map_err(|_| Error::io("out of descriptors"))?;
    mount::join(&namespace).context("cannot join the sandbox's mounts")?;
    decode::<Vec<Guard>>(guards)?
        .iter()
        .try_for_each(confine::guard)
}

/// What the warden put on the host's disk.
#[derive(Default)]
struct HostCleanup {
    scratch: Option<PathBuf>,
    placeholders: Vec<PathBuf>,
    /// A shared lock on each placeholder's folder: the last sandbox to use one removes it.
    locks: Vec<(PathBuf, File)>,
}

/// Marks a placeholder as ours, even to a sandbox that starts after a power cut.
const STICKY: u32 = 0o1000;

impl HostCleanup {
    fn make(&mut self, plan: &Plan) -> Result<()> {
        if let Some(scratch) = &plan.scratch {
            fs::DirBuilder::new()
                .mode(0o700)
                .create(scratch)
                .context(format_args!("cannot make {}", scratch.display()))?;
            self.scratch = Some(scratch.clone());
        }
        for placeholder in plan.view.iter().flat_map(|view| &view.placeholders) {
            let path = &placeholder.path;
            self.place(path, placeholder.text.as_deref())
                .context(format_args!("cannot protect {}", path.display()))?;
        }
        Ok(())
    }

    fn place(&mut self, path: &Path, text: Option<&str>) -> io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        if !self.locks.iter().any(|(locked, _)| locked == folder) {
            let lock = File::open(folder)?;
            lock.lock_shared()?;
            self.locks.push((folder.into(), lock));
        }
        self.placeholders.push(path.into());
        let made = match text {
            _ if path.symlink_metadata().is_ok() => Ok(()),
            None => fs::DirBuilder::new().mode(STICKY | 0o755).create(path),
            // Linked into place, so that the owner's git never finds it half written.
            Some(text) => {
                let draft = folder.join(format!(".agent-socket-{}", crate::sys::random()?));
                let made = fs::write(&draft, text)
                    .and_then(|()| {
                        fs::set_permissions(&draft, fs::Permissions::from_mode(STICKY | 0o644))
                    })
                    .and_then(|()| fs::hard_link(&draft, path));
                let _ = fs::remove_file(draft);
                made
            }
        };
        made.or_else(|error| match error.kind() {
            io::ErrorKind::AlreadyExists | io::ErrorKind::ReadOnlyFilesystem => Ok(()),
            // Nor can commands write a folder of someone else's. One of our own they could chmod.
            io::ErrorKind::PermissionDenied if folder.metadata()?.uid() != rights::uid() => Ok(()),
            _ => Err(error),
        })
    }

    fn remove_placeholders(&self) {
        for (folder, _) in self
            .locks
            .iter()
            .filter(|(_, lock)| lock.try_lock().is_ok())
        {
            for path in self
                .placeholders
                .iter()
                .filter(|path| path.parent() == Some(folder))
            {
                // One that the owner has filled meanwhile stays.
                if fs::symlink_metadata(path).is_ok_and(|it| {
                    it.permissions().mode() & STICKY != 0 && (it.is_dir() || it.len() <= 3)
                }) {
                    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
                }
            }
        }
    }

    fn remove_scratch(&self) {
        let Some(scratch) = &self.scratch else { return };
        // Go's module cache, for one, leaves folders that cannot be written.
        let mut folders = if fs::remove_dir_all(scratch).is_ok() {
            return;
        } else {
            vec![scratch.clone()]
        };
        while let Some(folder) = folders.pop() {
            let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o700));
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            folders.extend(
                entries
                    .filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()))
                    .map(|it| it.path()),
            );
        }
        let _ = fs::remove_dir_all(scratch);
    }
}
