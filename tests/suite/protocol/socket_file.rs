//! Who may use the socket, and which files a server replaces or removes.

use super::support::echo_tool;
use crate::common::{Place, USER, assert_has, is_root, machine_has, stderr, stdout, until};
use agent_socket::{Error, Host, Server};
use serde_json::json;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

fn bind(path: &Path) -> Result<Server, Error> {
    let host = Host::builder().tool(echo_tool()).build().unwrap();
    Server::bind(&host, path)
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn is_listening(path: &Path) -> bool {
    UnixStream::connect(path).is_ok()
}

/// Waits, because another test's fork may hold a copy of the listener for a moment.
fn until_nobody_listens(path: &Path) {
    until("nobody listens", || !is_listening(path));
}

#[test]
fn the_socket_and_the_folders_made_for_it_are_private() {
    let place = Place::new();
    let path = place.path("new/deep/socket");

    let _server = bind(&path).unwrap();

    assert_eq!(mode(&path), 0o600);
    assert_eq!(mode(&place.path("new/deep")), 0o700);
    assert_eq!(mode(&place.path("new")), 0o700);
}

#[test]
fn a_server_leaves_nothing_in_the_sockets_folder() {
    let place = Place::new();
    let path = place.path("run/socket");
    let server = bind(&path).unwrap();
    assert!(path.exists());

    drop(server);

    assert_eq!(fs::read_dir(place.path("run")).unwrap().count(), 0);
}

#[test]
fn a_live_socket_is_not_replaced() {
    let place = Place::new();
    let path = place.path("socket");
    let _first = bind(&path).unwrap();

    assert_has(bind(&path).unwrap_err(), "another server is listening");

    assert!(is_listening(&path));
}

#[test]
fn a_dead_socket_is_replaced() {
    let place = Place::new();
    let path = place.path("socket");
    let dead = UnixListener::bind(&path).unwrap();
    drop(dead);
    until_nobody_listens(&path);
    assert!(path.exists());

    let _server = bind(&path).unwrap();

    assert!(is_listening(&path));
}

#[test]
fn what_is_not_a_socket_is_not_replaced() {
    let place = Place::new();
    let file = place.write("file", "mine");
    let link = place.path("link");
    symlink("nowhere", &link).unwrap();

    for taken in [&file, &link, &place.workspace()] {
        assert_has(bind(taken).unwrap_err(), "not a socket");
    }

    assert_eq!(place.read("file"), "mine");
    assert!(link.is_symlink());
    bind(&place.path("free")).unwrap();
}

#[test]
fn a_file_that_took_the_sockets_place_is_not_removed() {
    let place = Place::new();
    let path = place.path("socket");
    let server = bind(&path).unwrap();
    fs::remove_file(&path).unwrap();
    fs::write(&path, "mine").unwrap();

    drop(server);

    assert_eq!(place.read("socket"), "mine");
}

#[test]
fn a_path_that_is_too_long_is_refused_with_both_lengths() {
    let place = Place::new();
    let folder_length = place.workspace().as_os_str().len() + "/".len();
    let path_of_length = |length: usize| place.workspace().join("x".repeat(length - folder_length));

    let error = bind(&path_of_length(108)).unwrap_err();
    assert_has(error, "108 bytes and Linux allows 107");

    bind(&path_of_length(107)).unwrap();
}

#[test]
fn another_user_is_turned_away() {
    if !machine_has("root, to be another user", is_root()) {
        return;
    }
    let mut place = Place::new();
    let server = place.serve(json!({}));
    let socket = server.socket.to_str().unwrap();
    let call = ["call", "--socket", socket, "agent/initialize"];
    // With the modes opened up, only the server's own check is left.
    place.outside("chmod 777 .. ../run/socket; chmod 755 ../run");
    assert_has(stdout(&place.run(&call)), "protocolVersion");

    place.user = Some(USER);
    let output = place.run(&call);

    assert_has(stderr(&output), "serves only its owner");
    assert!(!stdout(&output).contains("protocolVersion"));
}
