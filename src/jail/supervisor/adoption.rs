//! Making a job of a process that a fork server has forked.
//!
//! The server is a job like any other, and is not believed. The kernel says which process is meant,
//! and that must be a child of ours with the server's tag. So no command can leave its tree this
//! way, and the cookie stays here.

use crate::jail::job::JobSettings;
use crate::jail::{kill, proc_settings};
use crate::plan::tag::Tag;
use crate::sys::Pid;
use crate::sys::socket::{self, Channel};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

/// What the host has asked for.
pub(super) struct Adoption {
    pub(super) server: Server,
    /// A socket that the fork has made.
    pub(super) proof: OwnedFd,
    /// Our end of the new job's channel.
    pub(super) channel: Channel,
}

/// The job that the fork is to be taken from.
#[derive(Clone, Copy)]
pub(super) struct Server {
    pub(super) tag: Tag,
    pub(super) first_process: Option<Pid>,
}

/// The fork that made the socket `proof`. It is our unreaped child, so its pid stays its own.
pub(super) fn find_fork(proof: OwnedFd, server: Server) -> io::Result<Pid> {
    let (_user, maker) = socket::peer(&UnixStream::from(proof))?;

    if server.first_process == Some(maker) {
        return Err(io::Error::other("it is the server itself"));
    }
    if !kill::children().contains(&maker) {
        return Err(io::Error::other("it is not the supervisor's child"));
    }
    if Tag::of(maker)? != server.tag {
        return Err(io::Error::other("it does not have the server's tag"));
    }
    Ok(maker)
}

/// Gives a fork what a job gives itself. Its limits it has from the server.
pub(super) fn prepare(fork: Pid, tag: Tag, settings: &JobSettings) -> io::Result<()> {
    proc_settings::restore_in(fork, &settings.saved)?;
    // This comes last, so that a fork which is refused still dies with the server.
    tag.put_on(fork, settings.cookie)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::tag::TagCounter;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};
    use std::process::Command;

    #[test]
    fn a_child_with_another_tag_is_no_fork_of_the_server() {
        let name = format!("agent-socket-adoption-{}", std::process::id());
        let address = SocketAddr::from_abstract_name(&name).unwrap();
        let listener = UnixListener::bind_addr(&address).unwrap();
        let connect = format!("import socket; socket.socket(socket.AF_UNIX).connect('\\0{name}')");
        let mut child = Command::new("/usr/bin/python3")
            .args(["-c", &connect])
            .spawn()
            .unwrap();
        let pid = child.id() as Pid;
        let (proof, _) = listener.accept().unwrap();

        let find_among = |tag| {
            let server = Server {
                tag,
                first_process: None,
            };
            find_fork(proof.try_clone().unwrap().into(), server)
        };
        let other_tag = TagCounter::for_free_jobs().unwrap().take_next().unwrap();
        let error = find_among(other_tag).unwrap_err();
        assert_eq!(error.to_string(), "it does not have the server's tag");
        assert_eq!(find_among(Tag::of(pid).unwrap()).unwrap(), pid);

        child.wait().unwrap();
    }
}
