//! The limits on what commands may use.

use super::case::*;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;

/// Prints how many children it could start, and why no more.
const FORK_UNTIL_REFUSED: &str = "
import os, time
for count in range(400):
    try:
        if os.fork() == 0:
            time.sleep(600)
            os._exit(0)
    except OSError as error:
        print(count, error.strerror)
        break
";

/// A line that asks for private memory. It touches none, so it is quick.
fn allocate(mib: u32) -> String {
    let script = format!("import mmap; mmap.mmap(-1, {mib} << 20, mmap.MAP_PRIVATE)");
    format!("{} -c '{script}'", python())
}

#[test]
fn memory_and_the_size_of_files_are_bounded() {
    everywhere(|case| {
        let config = json!({"limits": {"memoryMiB": 200, "fileMiB": 2}});
        let fill_file = "head -c 2M /dev/zero >file";

        let within_limits = format!("{}; {fill_file}; ulimit -d", allocate(100));
        assert_eq!(case.sh_with(&config, &within_limits), "204800\n");

        let refusals = [
            refusal(allocate(200), "Cannot allocate memory"),
            refusal("ulimit -d 204801", NOT_PERMITTED),
            // The signal would end the line without a word.
            refusal("trap '' XFSZ; head -c 1 /dev/zero >>file", "File too large"),
        ];
        case.refuses(&config, &refusals, Control::Outside);
    });
}

#[test]
fn the_temporary_folders_and_the_home_share_one_limit() {
    with_full_isolation(|case| {
        let fill_each = "for folder in /tmp /var/tmp /dev/shm ~; do
                             head -c 1M /dev/zero >$folder/file
                         done";
        let refusals = [refusal(fill_each, "No space left on device")];
        let control = Control::Sandbox(json!({"limits": {"tmpMiB": 5}}));
        case.refuses(&json!({"limits": {"tmpMiB": 3}}), &refusals, control);
    });
}

#[test]
fn the_number_of_processes_is_bounded() {
    with_full_isolation(|case| {
        let config = json!({"limits": {"processes": 40}});
        let printed = case.sh_with(&config, &format!("{} -c '{FORK_UNTIL_REFUSED}'", python()));

        let (count, reason) = printed.split_once(' ').expect("no fork was refused");
        assert_eq!(reason, "Resource temporarily unavailable\n");

        // The shell, Python and a few processes of the sandbox's count too.
        let count: u32 = count.parse().unwrap();
        assert!((30..40).contains(&count), "{count} children started");
    });
}

#[test]
fn root_is_told_the_least_number_of_processes_that_128_cpus_allow() {
    let can_run = is_root() && works(Isolation::Full) && program("unshare").is_some();
    if !machine_has("root, full isolation and unshare", can_run) {
        return;
    }
    let mut place = Place::new();
    place.write("possible", "0-127\n");
    let pretend = "mount --bind ../possible /sys/devices/system/cpu/possible";
    let wrapper = format!(r#"exec unshare -m sh -c '{pretend} && exec "$@"' sh "$@""#);
    place.wrapper = Some(wrapper);
    let start_with = |count: u32| {
        let config = place.config(json!({"limits": {"processes": count}}));
        place.run(&["exec", "--config", &config, "echo", "started"])
    };

    assert_has(stderr(&start_with(100)), "the least possible here is 724");
    assert_eq!(stdout(&start_with(724)), "started\n");
}
