//! For a test whose host must be a process of its own: to be killed, or to have other variables.

use crate::common::{Place, assert_has, stderr, stdout};
use std::process::Command;
use std::{env, thread};

const IS_COPY: &str = "AGENT_SOCKET_TEST_IS_COPY";

/// Runs only the calling test, with the place's variables.
pub fn copy_of_this_test(place: &Place) -> Command {
    let mut copy = place.bare_command(env::current_exe().unwrap());
    copy.args(["--exact", thread::current().name().unwrap()]);
    copy.env(IS_COPY, "1");
    copy
}

/// Has a copy pass the calling test, and returns true. In that copy it returns false.
#[track_caller]
pub fn is_run_in_a_copy(place: &Place) -> bool {
    if env::var_os(IS_COPY).is_some() {
        return false;
    }

    let output = copy_of_this_test(place).output().unwrap();
    assert_has(stdout(&output) + &stderr(&output), "ok. 1 passed");
    true
}
