//! The wrappers that can be tried without changing this process.

use super::fd::{self, Event, Watch};
use super::ffi::retry;
use super::rights::{self, Limit};
use super::signal::{self, SIGHUP, Signals};
use super::socket::{self, Channel};
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Instant;

/// Fails as a system call does.
fn fail_with(errno: i32) -> i32 {
    // SAFETY: the pointer is this thread's own `errno`.
    unsafe { *libc::__errno_location() = errno };
    -1
}

#[test]
fn only_an_interrupted_call_is_made_again() {
    let mut errors = [libc::EINTR, libc::EINTR, libc::EBADF].into_iter();
    let mut call = || errors.next().map_or(7, fail_with);

    let error = retry(&mut call).unwrap_err();
    assert_eq!(error.raw_os_error(), Some(libc::EBADF));
    assert_eq!(retry(&mut call).unwrap(), 7);
}

#[test]
fn a_send_waits_for_room_and_not_for_a_peer_that_is_gone() {
    let (ours, theirs) = UnixStream::pair().unwrap();
    let send = || socket::send(&ours, &[0; 1 << 16], &[], Instant::now());

    assert!(send().unwrap() > 0);
    let full = (0..1000).find_map(|_| send().err()).unwrap();
    assert_eq!(full.kind(), ErrorKind::TimedOut);

    drop(theirs);
    assert_eq!(send().unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn a_channel_carries_whole_packets_with_their_descriptors_until_it_is_finished() {
    let (ours, theirs) = Channel::pair().unwrap();
    let files = [b"a", b"b"].map(|text| fd::memory_file(text).unwrap());

    socket::send(
        &ours,
        b"one",
        &files.each_ref().map(AsFd::as_fd),
        Instant::now(),
    )
    .unwrap();
    socket::send(&ours, b"two", &[], Instant::now()).unwrap();
    assert!(!fd::is_ready(Watch::finished(&theirs)));
    ours.finish();
    assert!(fd::is_ready(Watch::finished(&theirs)));

    let first = theirs.receive().unwrap().unwrap();
    assert_eq!(first.bytes, b"one");
    let read = |fd| std::io::read_to_string(File::from(fd)).unwrap();
    assert_eq!(first.fds.into_iter().map(read).collect::<String>(), "ab");

    assert!(theirs.receive().unwrap().unwrap().fds.is_empty());
    assert!(theirs.receive().unwrap().is_none());
}

#[test]
fn a_blocked_signal_is_taken_once() {
    // On a thread of its own, since the mask and the signal are that thread's.
    let thread = std::thread::spawn(|| {
        signal::block_only(&[SIGHUP]).unwrap();
        let signals = Signals::new(&[SIGHUP]).unwrap();
        assert_eq!(signals.take(), None);

        // SAFETY: raise takes an integer, and signals only the calling thread.
        unsafe { libc::raise(SIGHUP) };
        assert_eq!(signals.take(), Some(SIGHUP));
        assert_eq!(signals.take(), None);
    });
    thread.join().unwrap();
}

#[test]
fn an_event_is_ready_from_set_to_clear() {
    let event = Event::new().unwrap();
    assert!(!fd::is_ready(Watch::read(&event)));

    event.set();
    assert!(fd::is_ready(Watch::read(&event)));

    event.clear();
    assert!(!fd::is_ready(Watch::read(&event)));
}

#[test]
fn a_pipe_counts_what_is_unread_and_never_blocks_its_reader() {
    let (mut reader, mut writer) = fd::pipe().unwrap();
    let empty = reader.read(&mut [0]).unwrap_err();
    assert_eq!(empty.kind(), ErrorKind::WouldBlock);

    writer.write_all(b"abc").unwrap();
    assert_eq!(fd::unread(&reader).unwrap(), 3);
}

#[test]
fn room_that_is_set_aside_takes_blocks_and_adds_no_length() {
    // A file in memory, because not every file system can set room aside.
    let file = fd::memory_file(b"a").unwrap();
    fd::reserve(&file, 1, 1 << 20).unwrap();

    let metadata = file.metadata().unwrap();
    assert_eq!(metadata.len(), 1);
    assert!(metadata.blocks() * 512 >= 1 << 20);

    let read_only = File::open("/proc/self/exe").unwrap();
    let error = fd::reserve(&read_only, 0, 1).unwrap_err();
    assert_eq!(error.raw_os_error(), Some(libc::EBADF));
}

#[test]
fn proc_is_known_and_its_magic_links_are_not_followed() {
    let is_on_procfs = |path| fd::is_on_procfs(&fd::locate(Path::new(path)).unwrap()).unwrap();
    assert!(is_on_procfs("/proc/self/status"));
    assert!(!is_on_procfs("/dev/null"));

    let error = fd::locate(Path::new("/proc/self/exe")).unwrap_err();
    assert_eq!(error.raw_os_error(), Some(libc::ELOOP));
}

#[test]
fn a_socket_tells_who_connected_and_whether_anyone_listens() {
    let (ours, _theirs) = UnixStream::pair().unwrap();
    let (uid, pid) = socket::peer(&ours).unwrap();
    assert_eq!(uid, rights::uid());
    assert_eq!(pid.to_string(), std::process::id().to_string());
    assert!(!socket::peer_has_ended(&ours));

    let folder = tempfile::tempdir().unwrap();
    let _listener = UnixListener::bind(folder.path().join("socket")).unwrap();
    socket::knock(&folder.path().join("socket")).unwrap();

    fs::write(folder.path().join("file"), "").unwrap();
    let error = socket::knock(&folder.path().join("file")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn a_path_that_cannot_be_asked_about_counts_as_readable() {
    assert!(rights::may_read_or_enter(Path::new("/dev/null/below")));
}

#[test]
fn a_limit_is_only_ever_lowered() {
    let lowered = Limit { soft: 10, hard: 30 }.at_most(20);
    assert_eq!([lowered.soft, lowered.hard], [10, 20]);
}

#[test]
fn random_numbers_differ() {
    assert_ne!(super::random().unwrap(), super::random().unwrap());
}
