//! Repeats a test of the library as an ordinary user.

use super::machine::{USER, is_root, machine_has, works};
use super::text::{assert_has, stderr, stdout};
use agent_socket::Isolation;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::thread;

/// Runs the calling test as this user, and then once more in a process of an ordinary user's.
///
/// A server admits only its own user, so the whole test has to become that user.
pub fn in_each_users_process(test: impl FnOnce()) {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    test();

    let is_the_second_time = std::env::var_os("AGENT_SOCKET_TEST_AS_USER").is_some();
    if is_the_second_time || !machine_has("root, to try both users", is_root()) {
        return;
    }

    // Through /proc, because the user may not be able to enter the build folder.
    let mut again = Command::new("/proc/self/exe");
    again.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    again.uid(USER).gid(USER).current_dir("/");
    again
        .env("AGENT_SOCKET_TEST_AS_USER", "1")
        .env("CI", "true");
    again
        .env("HOME", "/nonexistent")
        .env("PATH", "/usr/bin:/bin");
    for name in [
        "TMPDIR",
        "XDG_RUNTIME_DIR",
        "XDG_CONFIG_HOME",
        "XDG_STATE_HOME",
    ] {
        again.env_remove(name);
    }

    let output = again.output().unwrap();
    print!("as user {USER}: {}{}", stdout(&output), stderr(&output));
    assert_has(stdout(&output), "test result: ok. 1 passed");
}
