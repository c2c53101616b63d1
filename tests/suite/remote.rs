//! Remote sandboxes, whose far side is this machine. A real sshd is in `tests/agents`.

use crate::common::{
    Place, Served, assert_has, kill, machine_has, mark, program, reply, sleeping, until,
};
use serde_json::{Value, json};
use std::process::Stdio;

const LIKE_SSH: &str = r#"
if [ -e down ]; then
    echo no route >&2
    exit 255
fi
echo Welcome
echo warning >&2
exec bash -c "exec bash"
"#;

/// Passes stdin on through a `cat`, and notes the pid of that, so that the test can end it.
const DROPPING: &str = r#"
exec 3<&0
mkfifo "in-$$"
cat <&3 >"in-$$" 2>&- &
echo $! >>links
exec "$@" <"in-$$" 3<&-
"#;

/// If the file `stall` exists, the next connection joins a far shell that the test has started on
/// three pipes. The test holds its stdin open, so that shell never hears of a hang-up.
const STALLING: &str = r#"
[ -e down ] && exit 255
[ -e stall ] || exec "$@"
rm stall
cat far-out &
cat far-err >&2 &
cat >far-in
wait
"#;

/// The command that reaches the far side: the config's `via`.
#[derive(Clone, Copy)]
enum Transport {
    /// Keeps its arguments apart, as `docker exec` does.
    Env,
    /// Greets, and starts a shell of its own choice. It fails while the file `down` exists.
    LikeSsh,
}

/// Runs `test`, if this machine has the transport's shell.
fn through(transport: Transport, test: impl Fn(&Place, Served)) {
    let place = Place::new();
    let via = match transport {
        Transport::Env => json!(["env", "FAR=1"]),
        Transport::LikeSsh => {
            if !machine_has("bash", program("bash").is_some()) {
                return;
            }
            place.script("like-ssh", LIKE_SSH);
            json!(["./like-ssh"])
        }
    };

    let config = json!({"via": via, "workspace": place.workspace(), "env": {"SET": "it's"}});
    test(&place, place.serve(config));
}

fn through_both(test: impl Fn(&Place, Served)) {
    through(Transport::Env, &test);
    through(Transport::LikeSsh, &test);
}

#[test]
fn commands_run_behind_the_transport() {
    through(Transport::Env, |_, server| {
        assert_eq!(server.sh("echo $FAR"), "1\n");
    });
}

#[test]
fn a_command_and_its_result_arrive_exactly() {
    through_both(|_, server| {
        // `wc` shows that stdin is empty. 255 is also the code with which ssh itself fails.
        let command = "printf '%s|' \"$SET\" 'a  $b\\' \"\n\"; wc -c; printf err >&2; exit 255";

        let result = server.execute(command, 60).unwrap();

        assert_eq!(result["stdout"], "it's|a  $b\\|\n|0\n");
        assert_eq!(result["stderr"], "err");
        assert_eq!(result["exitCode"], 255);
    });
}

#[test]
fn a_command_may_be_longer_than_an_argument() {
    through_both(|_, server| {
        let command = format!("printf %s {} | wc -c", "x".repeat(200_000));

        assert_eq!(server.sh(&command), "200000\n");
    });
}

#[test]
fn a_command_that_kills_its_own_group_gets_an_exit_code() {
    through_both(|_, server| {
        let result = server.execute("kill -9 0", 60).unwrap();

        assert_eq!(result["exitCode"], 137);
    });
}

#[test]
fn a_command_fails_in_a_folder_that_is_gone() {
    through_both(|_, server| {
        let pwd_in = |cwd: &str| {
            let params = json!({"command": "pwd", "cwd": cwd});
            server.call("sandbox/execute", params).unwrap()
        };
        assert_eq!(pwd_in("/")["stdout"], "/\n");

        let result = pwd_in("/gone");
        assert_eq!(result["exitCode"], 1);
        assert_has(&result["stderr"], "/gone");
    });
}

#[test]
fn a_file_of_any_name_and_bytes_arrives_exactly() {
    through_both(|place, server| {
        let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
        let path = place.write("ws/-it's \"é\"\n$x", &bytes);

        assert_eq!(server.read(path), Some(bytes));
    });
}

#[test]
fn a_file_may_be_larger_than_the_host_could_write() {
    let mut place = Place::new();
    place.wrapper = Some(r#"ulimit -f 2048; exec "$@""#.into());
    let bytes = vec![b'x'; 3 << 20];
    let path = place.write("ws/large", &bytes);

    let server = place.serve(json!({"via": ["env"], "workspace": place.workspace()}));

    assert!(server.read(path) == Some(bytes), "it did not arrive");
}

#[test]
fn only_a_regular_file_is_read() {
    through_both(|place, server| {
        place.outside("touch empty; mkfifo fifo");

        assert_eq!(server.read("empty"), Some(Vec::new()));
        assert_eq!(server.read("fifo"), None);
        assert_eq!(server.read("."), None);
        assert_eq!(server.read("missing"), None);
    });
}

fn check_that_a_timeout_kills_only_its_own_tree(_: &Place, server: Served) {
    let daemon = mark();
    server.sh(&format!("sleep {daemon} &"));
    until("the daemon sleeps", || sleeping(&daemon) == 1);

    // The first `sleep` sheds its parent, its session and its variables.
    let doomed = mark();
    let command = format!("(setsid env -i sleep {doomed} &); echo step1; sleep {doomed}");
    let params = json!({"command": command, "cwd": "/", "timeout": 2.5});
    let call = server.start("sandbox/execute", params);
    until("both sleep", || sleeping(&doomed) == 2);

    let error = &reply(&call)["error"];
    assert_eq!(error["code"], -32001);
    assert_eq!(error["data"]["stdout"], "step1\n");
    assert_eq!(sleeping(&doomed), 0);
    assert_eq!(sleeping(&daemon), 1);
}

// A test for each transport, so that the two timeouts pass side by side.
#[test]
fn a_timeout_kills_the_far_tree_and_spares_daemons_through_env() {
    through(Transport::Env, check_that_a_timeout_kills_only_its_own_tree);
}

#[test]
fn a_timeout_kills_the_far_tree_and_spares_daemons_through_a_shell() {
    through(
        Transport::LikeSsh,
        check_that_a_timeout_kills_only_its_own_tree,
    );
}

#[test]
fn a_shutdown_ends_far_daemons() {
    through_both(|_, mut server| {
        let daemon = mark();
        server.sh(&format!("sleep {daemon} &"));
        until("the daemon sleeps", || sleeping(&daemon) == 1);

        assert_eq!(server.stop(), Some(0));

        assert_eq!(sleeping(&daemon), 0);
    });
}

#[test]
fn an_abort_ends_far_daemons_and_those_of_command_tools() {
    let place = Place::new();
    let mark = mark();
    let start_daemon = format!("sleep {mark} &");
    let server = place.serve(json!({
        "via": ["env"],
        "workspace": place.workspace(),
        "tools": [{"name": "daemon", "command": ["sh", "-c", start_daemon]}],
        "budget": {"calls": 2},
    }));
    server.sh(&start_daemon);
    server.tool("client.daemon", json!({})).unwrap();
    until("both sleep", || sleeping(&mark) == 2);

    // The third call is over the budget, which aborts the run.
    assert_eq!(server.execute("true", 60).unwrap_err().code(), -32002);

    until("both are gone", || sleeping(&mark) == 0);
}

#[test]
fn a_broken_transport_is_an_error_and_not_an_exit_code() {
    through(Transport::LikeSsh, |place, server| {
        assert_eq!(server.sh("echo up"), "up\n");
        place.write("down", "");

        let error = server.execute("true", 60).unwrap_err();

        assert_eq!(error.code(), -32603);
        assert_has(error.message(), "exited with 255: no route");
    });
}

fn serve_through_script(place: &Place, script: &str) -> Served {
    place.script("link", script);
    place.serve(json!({"via": ["./link"], "workspace": place.workspace()}))
}

/// Drops the keeper under a command, and then starts a daemon. Returns the daemon's mark.
fn start_daemon_under_a_new_keeper(place: &Place, server: &Served) -> String {
    let first = mark();
    let call = server.start_command(&format!("sleep {first}"));
    until("the command sleeps", || sleeping(&first) == 1);

    let links = place.read("links");
    let keepers_link = links.lines().next().unwrap().parse().unwrap();
    kill(keepers_link, "TERM");

    let error = &reply(&call)["error"];
    assert_eq!(error["code"], -32603);
    assert_has(&error["message"], "keeps the far side dropped");

    let later = mark();
    server.sh(&format!("sleep {later} &"));
    until("the daemon sleeps", || sleeping(&later) == 1);
    later
}

#[test]
fn a_killed_host_takes_the_far_jobs_of_a_new_keeper_with_it() {
    let place = Place::new();
    let server = serve_through_script(&place, DROPPING);
    let later = start_daemon_under_a_new_keeper(&place, &server);

    kill(server.child.id(), "KILL");

    until("the daemon is gone", || sleeping(&later) == 0);
}

#[test]
fn a_keeper_that_drops_is_an_error_and_a_new_one_takes_over() {
    let place = Place::new();
    let mut server = serve_through_script(&place, DROPPING);
    let later = start_daemon_under_a_new_keeper(&place, &server);

    // The last connection is the daemon's, and the one before it is the new keeper.
    let links = place.read("links");
    let new_keepers_link = links.lines().nth_back(1).unwrap().parse().unwrap();
    kill(new_keepers_link, "TERM");
    until("the new keeper kills", || sleeping(&later) == 0);
    assert_eq!(server.stop(), Some(0));
}

#[test]
fn a_far_side_that_was_slow_to_start_gets_longer_to_confirm_the_last_kill() {
    let place = Place::new();
    place.script(
        "link",
        r#"echo $$ >>links; sleep "$(cat delay)"; exec "$@""#,
    );
    place.write("delay", "3");
    let config = json!({"via": ["./link"], "workspace": place.workspace(), "python": "python3"});
    let mut server = place.serve(config);

    // Without its keeper, the end needs a new connection, which now takes over 4 s.
    place.write("delay", "4.5");
    kill(place.read("links").trim().parse().unwrap(), "KILL");

    assert_eq!(server.stop(), Some(0), "{}", place.read("stderr"));
    assert_eq!(place.read("links").lines().count(), 2);
}

/// Lets a command time out behind a stalled link. Returns its error, and how many of it are left.
fn time_out_behind_a_stall(once_it_runs: impl Fn(&Place)) -> (Value, usize) {
    let place = Place::new();
    let server = serve_through_script(&place, STALLING);

    let far_side = "mkfifo far-in far-out far-err; touch stall; exec 3<&0; \
                    (cat <&3 >far-in &); exec sh <far-in >far-out 2>far-err 3<&-";
    let mut far_shell = place.bare_command("sh");
    far_shell.current_dir(place.path("")).args(["-c", far_side]);
    let mut far_shell = far_shell.stdin(Stdio::piped()).spawn().unwrap();
    until("the far shell is there", || place.path("stall").exists());

    let mark = mark();
    let params = json!({"command": format!("sleep {mark}"), "cwd": "/", "timeout": 2.5});
    let call = server.start("sandbox/execute", params);
    until("the command sleeps", || sleeping(&mark) == 1);
    once_it_runs(&place);

    let error = reply(&call)["error"].take();
    let left = sleeping(&mark);

    // This closes its stdin, which ends the stall.
    far_shell.wait().unwrap();
    (error, left)
}

#[test]
fn a_timeout_behind_a_stalled_link_kills_over_a_new_one() {
    let (error, left) = time_out_behind_a_stall(|_| {});

    assert_eq!(error["code"], -32001, "{error}");
    assert_eq!(left, 0);
}

#[test]
fn a_command_that_cannot_be_killed_is_not_reported_as_timed_out() {
    let (error, left) = time_out_behind_a_stall(|place| {
        place.write("down", "");
    });

    assert_eq!(error["code"], -32603);
    assert_has(&error["message"], "may still be running");
    assert_eq!(left, 1);
}

#[test]
fn a_missing_far_workspace_is_refused() {
    let place = Place::new();
    let far = place.path("far");
    let config = json!({"via": ["env"], "workspace": far});

    let refusal = place.refusal(config.clone());
    assert_has(refusal, &format!("far workspace {}", far.display()));

    place.write("far/file", "");
    assert_eq!(place.serve(config).sh("echo up"), "up\n");
}

#[test]
fn keys_that_only_a_local_sandbox_enforces_are_refused() {
    let place = Place::new();
    let plain = json!({"via": ["env"], "workspace": place.workspace()});
    assert_eq!(place.serve(plain.clone()).sh("echo up"), "up\n");

    for (key, value) in [
        ("isolation", json!("full")),
        ("hide", json!([".env"])),
        ("network", json!("off")),
        ("readOnly", json!(true)),
    ] {
        let mut config = plain.clone();
        config[key] = value;

        let reason = format!(r#""{key}" cannot be enforced together with "via""#);
        assert_has(place.refusal(config), &reason);
    }
}
