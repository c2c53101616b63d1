//! Socket files in temporary folders.

use super::*;
use crate::private_folder::usual_places;
use std::cell::RefCell;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};
use tempfile::{TempDir, tempdir};

fn listen_at(path: &Path) -> Result<(SocketFile, UnixListener)> {
    SocketFile::at(path, &|_| Ok(()))
}

fn folder_and_path() -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("socket");
    (folder, path)
}

fn mode_of(path: &Path) -> u32 {
    path.metadata().unwrap().mode() & 0o7777
}

fn count_entries(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

fn leave_dead_socket(path: &Path) {
    drop(UnixListener::bind(path).unwrap());

    // A child that another test is starting holds a copy of the listener until it calls exec.
    let start = Instant::now();
    while socket::knock(path).is_ok() {
        assert!(start.elapsed() < Duration::from_secs(20));
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let error = listen_at(path).err().expect("it was not refused");
    assert_eq!(
        error.to_string().lines().next().unwrap(),
        format!("cannot listen on {}: {cause}", path.display())
    );
}

#[test]
fn a_socket_is_private_and_listening_and_is_removed_at_the_end() {
    let base = tempdir().unwrap();
    let folder = base.path().join("new/folder");
    let path = folder.join("socket");

    let (file, _listener) = listen_at(&path).unwrap();
    assert_eq!(file.path(), path);
    assert_eq!(mode_of(&path), 0o600);
    assert_eq!(mode_of(&folder), 0o700);
    assert_eq!(count_entries(&folder), 1);
    UnixStream::connect(&path).unwrap();

    drop(file);
    assert_eq!(count_entries(&folder), 0);
}

#[test]
fn a_file_that_took_the_sockets_place_is_left() {
    let (_folder, path) = folder_and_path();
    let (file, _listener) = listen_at(&path).unwrap();
    fs::remove_file(&path).unwrap();
    fs::write(&path, "other").unwrap();

    drop(file);
    assert_eq!(fs::read_to_string(&path).unwrap(), "other");
}

#[test]
fn a_path_may_have_107_bytes_and_no_more() {
    let folder = tempdir().unwrap();
    let used = folder.path().as_os_str().len() + 1;
    let with_length = |length: usize| folder.path().join("s".repeat(length - used));

    assert_refused(
        &with_length(108),
        "the path has 108 bytes and Linux allows 107",
    );
    assert!(listen_at(&with_length(107)).is_ok());
}

#[test]
fn the_root_is_refused_as_a_folder() {
    let error = open_folder_of(Path::new("/")).unwrap_err();
    assert_eq!(error.to_string(), "it is a folder");
}

#[test]
fn a_folder_that_others_can_write_must_be_sticky() {
    let (folder, path) = folder_and_path();
    let set_mode = |mode| fs::set_permissions(&folder, Permissions::from_mode(mode)).unwrap();

    for mode in [0o702, 0o777] {
        set_mode(mode);
        assert_refused(&path, "other users could replace it in its folder");
    }
    for mode in [0o700, 0o775, 0o1700, 0o1777] {
        set_mode(mode);
        assert!(listen_at(&path).is_ok(), "{mode:o}");
    }
}

#[test]
fn what_is_not_a_socket_is_refused_and_left() {
    let (folder, path) = folder_and_path();
    fs::write(&path, "mine").unwrap();
    assert_refused(&path, "something that is not a socket is there already");
    assert_eq!(fs::read_to_string(&path).unwrap(), "mine");

    let dead = folder.path().join("dead");
    let link = folder.path().join("link");
    leave_dead_socket(&dead);
    std::os::unix::fs::symlink(&dead, &link).unwrap();
    assert_refused(&link, "something that is not a socket is there already");
    assert!(listen_at(&dead).is_ok());
}

#[test]
fn a_live_socket_is_refused_and_goes_on() {
    let (_folder, path) = folder_and_path();
    let _first = listen_at(&path).unwrap();

    assert_refused(&path, "another server is listening there");
    UnixStream::connect(&path).unwrap();
}

#[test]
fn a_dead_socket_is_removed_only_for_its_owner() {
    let (_folder, path) = folder_and_path();
    leave_dead_socket(&path);

    let error = remove_dead_socket(&path, rights::uid() + 1).unwrap_err();
    assert_eq!(
        error.to_string(),
        "another user's socket is there\nhelp: choose another path"
    );
    assert!(path.exists());

    remove_dead_socket(&path, rights::uid()).unwrap();
    assert!(!path.exists());
}

#[test]
fn binding_replaces_nothing_and_leaves_no_draft() {
    let (folder, path) = folder_and_path();
    fs::write(&path, "mine").unwrap();

    let error = bind_privately(&fd::locate(folder.path()).unwrap(), &path).unwrap_err();
    assert_eq!(error.to_string(), "File exists (os error 17)");
    assert_eq!(count_entries(folder.path()), 1);
}

#[test]
fn a_private_folder_goes_with_its_socket() {
    let place = tempdir().unwrap();
    let (file, _listener) = SocketFile::in_new_folder(place.path(), &|_| Ok(())).unwrap();
    let folder = file.path().parent().unwrap();
    assert_eq!(folder.parent().unwrap(), place.path());
    assert_eq!(mode_of(folder), 0o700);

    drop(file);
    assert_eq!(count_entries(place.path()), 0);
}

#[test]
fn a_socket_that_cannot_be_hidden_leaves_nothing() {
    let place = tempdir().unwrap();
    let result = SocketFile::in_new_folder(place.path(), &|_| Err(Error::invalid("it shows")));

    let message = result.err().unwrap().to_string();
    assert!(message.ends_with("/socket: it shows"), "{message}");
    assert_eq!(count_entries(place.path()), 0);
}

#[test]
fn the_next_place_is_tried_when_one_cannot_be_hidden() {
    let tried = RefCell::new(Vec::new());
    let hide_all_but_first = |path: &Path| {
        tried.borrow_mut().push(path.to_owned());
        if tried.borrow().len() == 1 {
            return Err(Error::invalid("it shows"));
        }
        Ok(())
    };

    let (file, _listener) = SocketFile::private(&usual_places(None), &hide_all_but_first).unwrap();
    assert_eq!(tried.borrow()[1..], [file.path()]);
}

#[test]
fn var_tmp_is_the_last_resort() {
    let places = usual_places(Some(Path::new("/")));
    let (file, _listener) = SocketFile::private(&places, &|_| Ok(())).unwrap();
    assert_eq!(file.path().ancestors().nth(2), Some(Path::new("/var/tmp")));
}
