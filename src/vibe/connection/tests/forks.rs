//! The real fork server in a real sandbox, with a small helper of our own.

use super::*;
use std::time::Duration;
use std::{env, fs, thread};

const ALL_TIERS: [Isolation; 3] = [Isolation::Full, Isolation::Landlock, Isolation::None];
const CONFINED_TIERS: [Isolation; 2] = [Isolation::Full, Isolation::Landlock];

/// Its payload is a shell line, and on stderr it says how it was started. The first process to load
/// it, which is the server, notes its pid.
const HELPER: &str = r"
import os, subprocess, sys
WORKSPACE = os.path.dirname(__file__)
if not os.path.exists(WORKSPACE + '/server'):
    with open(WORKSPACE + '/server', 'w') as note:
        note.write(str(os.getpid()))
def main(argv):
    os.write(2, b'cold\n' if argv[2] in sys.orig_argv else b'forked\n')
    return subprocess.call(['sh', '-c', argv[2]], cwd=WORKSPACE)
";

/// Says who loaded it and how its guard was started, and then crashes.
const GUARDED_HELPER: &str = r#"
import asyncio, os, sys
LOADED_BY = os.getpid()
_SESSION_GUARD = "import sys; print(sys.argv[1], 'new' if '-S' in sys.orig_argv else 'forked')"
async def guarded():
    argv = [sys.executable, '-I', '-S', '-c', _SESSION_GUARD, 'guard']
    await (await asyncio.create_subprocess_exec(*argv, env={})).wait()
def main(argv):
    print('loaded anew' if LOADED_BY == os.getpid() else 'shared', flush=True)
    asyncio.run(guarded())
    raise KeyError(argv[2])
"#;

/// Sets `$server`, and `$waiting` to the fork that waits for the next call.
const FIND_SERVER: &str = r#"
server=$(cat server)
supervisor=$(cut -d' ' -f4 /proc/$server/stat)
tag=$(grep locks /proc/$server/limits)
until [ "$waiting" ]; do
    for child in $(cat /proc/$supervisor/task/$supervisor/children); do
        childs_tag=$(grep -s locks /proc/$child/limits)
        [ $child != $server ] && [ "$childs_tag" = "$tag" ] && waiting=$child
    done
done
"#;

struct Fixture {
    served: Served,
    workspace: TempDir,
}

/// Runs `test` in each of these tiers that the machine has.
fn in_tiers(tiers: &[Isolation], test: impl Fn(&Fixture)) {
    for &tier in tiers {
        if let Some(fixture) = Fixture::start(tier, |builder| builder) {
            test(&fixture);
        }
    }
}

impl Fixture {
    fn start(
        tier: Isolation,
        configure: impl FnOnce(LocalSandboxBuilder) -> LocalSandboxBuilder,
    ) -> Option<Self> {
        eprintln!("in the tier {tier:?}");
        let workspace = TempDir::new().unwrap();
        let helper = workspace.path().join("helper");
        fs::write(&helper, HELPER).unwrap();

        let builder = local_builder(&workspace)
            .env("PATH", "/usr/bin:/bin")
            .env("HELPER", helper);
        let local = match configure(builder.isolation(tier)).start() {
            Ok(local) => local,
            Err(error) => {
                assert!(env::var_os("CI").is_none(), "{error}");
                eprintln!("SKIPPED, wholly or in part: it needs the tier {tier:?}");
                return None;
            }
        };
        Some(Self {
            served: Served::new(Host::builder().sandbox(local)),
            workspace,
        })
    }

    fn call(&self, shell_line: &str) -> Value {
        self.served.result_of(&inline_call("login-env", shell_line))
    }

    /// The stdout of a call that a fork has served.
    #[track_caller]
    fn forked(&self, shell_line: &str) -> String {
        let result = self.call(shell_line);
        assert_eq!(result["stderr"], "forked\n", "{result}");
        result["stdout"].as_str().unwrap().into()
    }

    /// The stdout of a command that is no helper call.
    fn plain(&self, shell_line: &str) -> String {
        let reply = self.served.execute_in(".", shell_line);
        reply["result"]["stdout"].as_str().unwrap().into()
    }

    /// Has the server run `code` as it loads the helper.
    fn run_in_server(&self, code: &str) {
        let indented = code.replace('\n', "\n    ");
        let first_load = "'/server'):";
        let helper = HELPER.replace(first_load, &format!("{first_load}{indented}"));
        fs::write(self.workspace.path().join("helper"), helper).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.workspace.path().join(name)).unwrap()
    }
}

#[test]
#[ignore = "it changes cgroups, so only tests/guest/run runs it"]
fn a_fork_is_in_the_sandboxs_cgroup() {
    let delegated = env::var("DELEGATED_CGROUP").unwrap();
    let fixture = Fixture::start(Isolation::Full, |builder| builder.cgroup(delegated)).unwrap();

    let cgroup = fixture.forked("cat /proc/self/cgroup");
    assert!(cgroup.contains("/agent-socket-"), "{cgroup}");
    assert_eq!(fixture.plain("cat /proc/self/cgroup"), cgroup);
}

#[test]
fn the_first_call_is_served_with_its_own_output_and_exit_code() {
    in_tiers(&ALL_TIERS, |fixture| {
        let result = fixture.call("echo 'a  é'; echo b >&2; cat; exit 3");
        let expected = json!({"exitCode": 3, "stdout": "a  é\n", "stderr": "forked\nb\n"});
        assert_eq!(result, expected);
    });
}

#[test]
fn a_call_that_a_fork_serves_has_its_own_usage() {
    const HELD_BYTES: u64 = 64 << 20;

    in_tiers(&ALL_TIERS, |fixture| {
        fixture.forked(&format!(
            "dd if=/dev/zero of=/dev/null bs={HELD_BYTES} count=1 2>&1"
        ));
        fixture.forked("true");
        fixture.served.host.shutdown(Duration::ZERO).unwrap();

        let records = fixture.served.records.lock().unwrap();
        let ends = records.iter().filter(|record| record["type"] == "end");
        let peaks = ends.map(|end| end["usage"]["peakBytes"].as_u64().unwrap());
        let held_that_much: Vec<_> = peaks.map(|peak| peak >= HELD_BYTES).collect();
        assert_eq!(held_that_much, [true, false]);
    });
}

#[test]
fn each_fork_is_the_supervisors_child_with_a_session_and_a_tag_of_its_own() {
    in_tiers(&ALL_TIERS, |fixture| {
        let line = r#"set -- $(cat /proc/$PPID/stat); helpers_parent=$4; session=$6
            set -- $(cat /proc/$(cat server)/stat)
            echo $((helpers_parent == $4)) $((session == PPID)) $(ls /proc/$PPID/fd)"#;
        assert_eq!(fixture.forked(line), "1 1 0 1 2\n");

        let own_tag = "grep locks /proc/self/limits";
        let servers_tag = fixture.forked("grep locks /proc/$(cat server)/limits");
        let mut tags = vec![
            servers_tag,
            fixture.forked(own_tag),
            fixture.forked(own_tag),
            fixture.plain(own_tag),
        ];
        tags.sort();
        tags.dedup();
        assert_eq!(tags.len(), 4, "{tags:?}");
    });
}

#[test]
fn a_timeout_kills_a_forks_tree_and_spares_the_server_and_earlier_daemons() {
    in_tiers(&ALL_TIERS, |fixture| {
        fixture.forked("setsid sleep 600 >/dev/null 2>&1 & echo $! >earlier");

        let line = inline_call("login-env", "setsid sleep 600 & echo $! >later; sleep 600");
        let reply = fixture
            .served
            .execute_with(json!({"command": line, "cwd": "/", "timeout": 3}));
        assert_eq!(reply["error"]["code"], -32001);

        assert!(!fixture.read("later").is_empty());
        let living = "for name in earlier later server; do
            [ -e /proc/$(cat $name) ] && echo $name; done";
        assert_eq!(fixture.forked(living), "earlier\nserver\n");
    });
}

#[test]
fn calls_that_come_together_are_all_served_and_not_mixed_up() {
    in_tiers(&ALL_TIERS, |fixture| {
        thread::scope(|scope| {
            for number in 0..12 {
                scope.spawn(move || {
                    let printed = fixture.forked(&format!("echo {number}"));
                    assert_eq!(printed, format!("{number}\n"));
                });
            }
        });
    });
}

#[test]
fn a_server_that_is_killed_or_stopped_is_replaced_and_no_call_runs_twice() {
    for harm in [
        "-KILL $server",
        "-STOP $server",
        "-KILL $waiting",
        "-STOP $waiting",
    ] {
        in_tiers(&ALL_TIERS, |fixture| {
            fixture.forked("true");
            fixture.plain(&format!("{FIND_SERVER} kill {harm}"));

            // One fork may still be waiting, and then one call may start cold.
            for _ in 0..2 {
                assert_eq!(fixture.call("echo ran >>log")["exitCode"], 0, "{harm}");
            }
            assert_eq!(fixture.read("log"), "ran\nran\n", "{harm}");
            assert_eq!(
                fixture.forked("[ -e /proc/$(cat server) ] || echo gone"),
                "gone\n"
            );
        });
    }
}

#[test]
fn a_fork_that_dies_during_its_call_is_not_run_again() {
    in_tiers(&ALL_TIERS, |fixture| {
        let result = fixture.call("echo ran >>log; kill -KILL $PPID");
        let expected = json!({"exitCode": 137, "stdout": "", "stderr": "forked\n"});
        assert_eq!(result, expected);
        assert_eq!(fixture.read("log"), "ran\n");
    });
}

#[test]
fn commands_can_neither_open_nor_slow_the_server_or_its_waiting_fork() {
    in_tiers(&CONFINED_TIERS, |fixture| {
        let tries = r#"
            sleep 600 >/dev/null 2>&1 & other=$!
            for pid in $server $waiting $other; do
                ( : </proc/$pid/mem ) 2>/dev/null && printf 'memory '
                readlink /proc/$pid/fd/0 >/dev/null && printf 'descriptors '
                renice -n 19 -p $pid >/dev/null 2>&1 && printf 'priority '
                echo .
            done"#;
        let allowed = fixture.forked(&format!("{FIND_SERVER}{tries}"));

        // Yama may close the memory of any process that is not a descendant.
        let allowed = allowed.replace("\nmemory descriptors priority", "\ndescriptors priority");
        assert_eq!(allowed, ".\n.\ndescriptors priority .\n");
    });
}

#[test]
fn what_a_command_writes_to_the_servers_settings_reaches_no_later_call() {
    in_tiers(&CONFINED_TIERS, |fixture| {
        let score = "cat /proc/self/oom_score_adj";
        let before = fixture.forked(score);

        // Only root's commands can write these, and only under full isolation.
        let write = "for pid in $server $waiting; do echo 777 >/proc/$pid/oom_score_adj; done";
        fixture.plain(&format!("{FIND_SERVER}{write}"));
        for _ in 0..2 {
            assert_eq!(fixture.forked(score), before);
        }
    });
}

#[test]
fn a_file_that_appears_after_the_server_started_is_hidden_from_its_forks() {
    let Some(fixture) = Fixture::start(Isolation::Full, |builder| builder.hide("key")) else {
        return;
    };
    fixture.forked("true");

    for name in ["key", "note"] {
        fs::write(fixture.workspace.path().join(name), name).unwrap();
    }
    assert_eq!(fixture.forked("cat key note 2>/dev/null"), "note");
}

#[test]
fn a_file_that_appears_during_the_wait_for_a_fork_is_hidden_from_it() {
    let Some(fixture) = Fixture::start(Isolation::Full, |builder| builder.hide("key")) else {
        return;
    };
    fixture.run_in_server(
        r"
import time
open(WORKSPACE + '/loading', 'w').close()
while not os.path.exists(WORKSPACE + '/note'): time.sleep(0.01)",
    );

    let workspace = fixture.workspace.path();
    thread::scope(|scope| {
        let call = scope.spawn(|| fixture.forked("cat key note 2>/dev/null"));
        while !workspace.join("loading").exists() && !call.is_finished() {
            thread::sleep(Duration::from_millis(10));
        }

        for name in ["key", "note"] {
            fs::write(workspace.join(name), name).unwrap();
        }
        assert_eq!(call.join().unwrap(), "note");
    });
}

#[test]
fn what_is_written_to_a_servers_settings_while_it_is_open_reaches_no_call() {
    let Some(fixture) = Fixture::start(Isolation::Full, |builder| builder) else {
        return;
    };
    // The server is as open here as while its interpreter starts.
    fixture.run_in_server(
        r"
server = sys.modules['__main__']
server.set_traceable(True)
for name in ['oom_score_adj', 'coredump_filter']:
    with open('/proc/self/' + name, 'w') as setting: setting.write('7')
server.set_traceable(False)",
    );

    let own = "cat /proc/self/oom_score_adj /proc/self/coredump_filter";
    assert_eq!(fixture.forked(own), fixture.plain(own));

    let servers = own.replace("self", "$(cat server)");
    assert_eq!(fixture.plain(&servers), "7\n00000007\n");
}

fn call_with_digest(fixture: &Fixture, digest: &str) -> Value {
    let line = script_line(RUN, &[digest, "login-env", "--request-base64", "oops"]);
    fixture.served.result_of(&line)
}

#[test]
fn only_a_known_helper_is_shared_and_has_its_guard_forked_and_no_traceback_shows_it() {
    let result_of = |digest, warm_helper| {
        let configure = |builder: LocalSandboxBuilder| builder.warm_helper(warm_helper);
        let fixture = Fixture::start(Isolation::None, configure).unwrap();
        fs::write(fixture.workspace.path().join("helper"), GUARDED_HELPER).unwrap();

        let result = call_with_digest(&fixture, digest).to_string();
        let workspace = fixture.workspace.path().to_str().unwrap();
        serde_json::from_str::<Value>(&result.replace(workspace, "")).unwrap()
    };

    let mut cold = result_of(KNOWN_DIGEST, false);
    assert_eq!(cold["stdout"], "loaded anew\nguard new\n");
    assert!(cold["stderr"].as_str().unwrap().starts_with("Traceback"));
    assert_eq!(result_of(DIGEST, true), cold);

    cold["stdout"] = "shared\nguard forked\n".into();
    assert_eq!(result_of(KNOWN_DIGEST, true), cold);
}

#[test]
fn a_helper_that_changes_or_goes_is_noticed_by_the_next_call() {
    for digest in [DIGEST, KNOWN_DIGEST] {
        let fixture = Fixture::start(Isolation::None, |builder| builder).unwrap();
        let helper = fixture.workspace.path().join("helper");
        let exit_code = || call_with_digest(&fixture, digest)["exitCode"].take();

        fs::write(&helper, GUARDED_HELPER).unwrap();
        assert_eq!(exit_code(), 1);

        fs::write(&helper, "main = lambda argv: 5").unwrap();
        assert_eq!(exit_code(), 5);

        fs::remove_file(&helper).unwrap();
        assert_eq!(exit_code(), 87);
    }
}
