//! A command can tune its own processes, and nothing that later commands inherit from.

use super::case::*;
use crate::common::*;
use serde_json::json;

/// Sets `$supervisor`, and `$waiting` to its child that waits for the next job, once there is one.
const FIND_WAITING_CHILD: &str = r#"
parent_of() { cut -d' ' -f4 /proc/$1/stat; }
job=$$
until [ $(cat /proc/$(parent_of $job)/comm) = agent-sandbox ]; do job=$(parent_of $job); done
supervisor=$(parent_of $job)
others() { tr ' ' '\n' </proc/$supervisor/task/$supervisor/children | grep -vx $job; }
until waiting=$(others); do sleep 0.01; done
"#;

/// Each takes a pid.
const TUNERS: [&str; 5] = [
    "renice -n 19 -p",
    "chrt --batch -p 0",
    "ionice -c 3 -p",
    "taskset -p 1",
    "prlimit --nofile=50 --pid",
];

const TUNE_FROM_THREADS: &str = r#"
import os, resource, threading
def tune(other_thread):
    cpu = {min(os.sched_getaffinity(0))}
    for thread in (threading.get_native_id(), other_thread):
        os.sched_setaffinity(thread, cpu)
        assert os.sched_getaffinity(thread) == cpu
    resource.prlimit(os.getpid(), resource.RLIMIT_NOFILE, (50, 50))
thread = threading.Thread(target=tune, args=[os.getpid()])
thread.start()
thread.join()
print(resource.getrlimit(resource.RLIMIT_NOFILE))
try:
    resource.prlimit(os.getpid(), 10, (5, 5))
except PermissionError:
    print("the tag stays")
"#;

fn machine_has_tuners() -> bool {
    let names = ["renice", "chrt", "ionice", "taskset", "prlimit"];
    let has_all = names.iter().all(|name| program(name).is_some());
    machine_has("util-linux", has_all)
}

#[test]
fn a_command_cannot_tune_the_supervisor_or_the_next_job() {
    if !machine_has_tuners() {
        return;
    }

    everywhere(|case| {
        let mut script = FIND_WAITING_CHILD.to_owned();
        for tuner in TUNERS {
            script += &format!("{tuner} $supervisor 2>&1 >/dev/null || true\n");
            script += &format!("{tuner} $waiting 2>&1 >/dev/null || true\n");
        }
        // It has its own group only once it has run.
        script += "until [ $(cut -d' ' -f5 /proc/$waiting/stat) = $waiting ]; do :; done\n";
        script += "renice -n 19 -g $waiting 2>&1 >/dev/null || true\n";
        script += "ionice -c 3 -P $waiting 2>&1 || true\n";

        let complaints = case.sh(&script);
        let refused = complaints.matches(NOT_PERMITTED).count();
        assert_eq!(refused, TUNERS.len() * 2 + 2, "{complaints}");

        assert_eq!(case.sh_with(&json!({"isolation": "none"}), &script), "");
    });
}

#[test]
fn a_command_can_tune_its_own_processes_and_threads() {
    if !machine_has_tuners() {
        return;
    }

    everywhere(|case| {
        let printed = case.sh(
            "{ renice -n 18 -p $$; renice -n 19 -g $(cut -d' ' -f5 /proc/$$/stat)
               chrt --batch -p 0 $$; ionice -c 3 -p $$
               taskset -p $(taskset -p $$ | cut -d: -f2) $$; ulimit -n 60; } >/dev/null
             nice; ionice; ulimit -n; chrt -p $$ | grep -o SCHED_BATCH",
        );
        assert_eq!(printed, "19\nidle\n60\nSCHED_BATCH\n");

        let printed = case.sh(&format!("{} -c '{TUNE_FROM_THREADS}'", python()));
        assert_eq!(printed, "(50, 50)\nthe tag stays\n");
    });
}

#[test]
fn what_a_command_writes_in_proc_does_not_reach_later_commands() {
    const SHOW: &str = "cat /proc/self/oom_score_adj /proc/self/coredump_filter";
    const CHANGE: &str = "
        for pid in $supervisor $waiting $$; do
            echo 777 >/proc/$pid/oom_score_adj && echo 0x1 >/proc/$pid/coredump_filter
        done
    ";
    if !machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        return;
    }

    let place = Place::new();
    let server = place.serve(json!({"isolation": "full"}));
    let before = server.sh(SHOW);
    let changed = server.sh(&format!("{FIND_WAITING_CHILD}{CHANGE}{SHOW}"));
    assert_eq!(changed, "777\n00000001\n");

    // The first was waiting, and the second is forked from the supervisor afterwards.
    assert_eq!(server.sh(SHOW), before);
    assert_eq!(server.sh(SHOW), before);
}
