//! Commands have no way to the store, or to a run's socket.

use super::support::*;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;
use std::os::unix::fs::symlink;

#[test]
fn the_store_is_hidden_from_the_run_that_makes_it_and_from_later_sandboxes() {
    for tier in available(&CONFINING_TIERS) {
        let place = Place::new();
        place.write("home/.local/state/notes", "in view");
        let config = json!({"isolation": tier, "read": ["home"]});
        let look = format!("cat ../home/.local/state/notes ../{STORE}/a/run.json");

        let mut first = run_line(&place, config.clone(), &["--run-id", "a"], &calling(&look));
        let first = succeeded(first.output().unwrap());
        assert_has(stdout(&first), r#""stdout":"in view""#);
        assert_eq!(listed(&place, "state"), ["completed"], "{}", stderr(&first));

        let later = place.run(&["exec", "--config", &place.config(config), "sh", "-c", &look]);
        assert_eq!(stdout(&later), "in view");
        assert_has(place.outside(&look), "started");
    }
}

#[test]
fn a_store_in_a_writable_folder_is_hidden_or_else_not_used() {
    for tier in available(&CONFINING_TIERS) {
        let place = Place::new();
        place.write("home/.local/state/notes", "");
        let config = json!({"isolation": tier, "write": ["home/.local"]});
        let line = calling(&format!("touch ../{STORE}/a/planted"));

        let mut run = run_line(&place, config, &["--run-id", "a"], &line);
        let output = succeeded(run.output().unwrap());

        assert_has(stdout(&output), r#""exitCode":1"#);
        let is_kept = tier == Isolation::Full;
        assert_eq!(place.path(STORE).exists(), is_kept);
        assert_eq!(stderr(&output).contains("this run is not kept"), !is_kept);
    }
}

#[test]
fn the_usual_store_is_hidden_while_the_variable_names_another() {
    for tier in available(&CONFINING_TIERS) {
        let mut place = Place::new();
        finished_run(&place, json!({}), "a");
        place.write("home/.local/state/notes", "in view");
        place.write("home/.local/state/agent-socket/acp-a-1/key", "secret");
        place.keep_our_folders_out_of_the_home();

        let config = place.config(json!({"isolation": tier, "read": ["home"]}));
        let look = "cd ../home/.local/state
                    cat notes agent-socket/runs/a/run.json agent-socket/acp-a-1/key";
        let output = place.run(&["exec", "--config", &config, "sh", "-c", look]);

        assert_eq!(stdout(&output), "in view");
        assert_has(place.outside(look), "secret");
    }
}

#[test]
fn commands_cannot_make_the_state_folder_or_lead_it_elsewhere() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let in_the_home = |line| place.run(&["exec", "--workspace=../home", "sh", "-ec", line]);

    for (line, reason) in [
        ("mkdir -p .local/state/agent-socket/runs", "denied"),
        ("mkdir -p .local/state/agent-socket/stages", "denied"),
        ("mkdir -p .local/state/agent-socket/acp-a-1", "denied"),
        ("ln -sT /tmp .local/state/agent-socket", "exists"),
        ("mv .local/state .local/aside", "busy"),
        ("mv .local aside", "busy"),
    ] {
        assert_has(refused(in_the_home(line), 1), reason);
        assert_eq!(place.outside("ls -A ~"), "");
    }
    succeeded(in_the_home("mkdir -p .local/state/other"));

    // The owner's own link stays where it leads.
    place.outside("cd; mv .local real; ln -s real .local");
    for (line, reason) in [
        ("rm .local", "busy"),
        ("mkdir -p real/state/agent-socket/runs/a", "denied"),
    ] {
        assert_has(refused(in_the_home(line), 1), reason);
    }
}

#[test]
fn what_the_owner_has_linked_elsewhere_is_hidden_there() {
    for tier in available(&CONFINING_TIERS) {
        for name in ["stages", "homes", "runs", "acp-a-1"] {
            let place = Place::new();
            place.write("home/big/linked/key", "secret");
            place.write("home/big/notes", "in view");
            place.outside(&format!(
                "cd; mkdir -p .local/state/agent-socket
                 ln -s ~/big/linked .local/state/agent-socket/{name}"
            ));

            let access = if tier == Isolation::Full {
                "write"
            } else {
                "read"
            };
            let config = place.config(json!({"isolation": tier, access: ["home/big"]}));
            let line = "cd ../home/big; cat notes linked/key; echo changed >linked/key";
            let output = place.run(&["exec", "--config", &config, "sh", "-c", line]);

            assert_eq!(stdout(&output), "in view", "{name}: {}", stderr(&output));
            assert_eq!(place.read("home/big/linked/key"), "secret");
        }
    }
}

#[test]
fn a_linked_state_folder_is_hidden_whole_though_commands_can_write_around_the_link() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("home/big/acp-a-1/key", "secret");
    place.write("home/.local/state/notes", "in view");
    place.outside("ln -s ~/big ~/.local/state/agent-socket");

    let line = "cd ../home; cat .local/state/notes big/acp-a-1/key
                mkdir big/acp-b-2; rm .local/state/agent-socket";
    let output = place.run(&["exec", "--write=../home", "sh", "-c", line]);

    assert_eq!(stdout(&output), "in view");
    assert_eq!(
        place.outside("ls ~/.local/state/agent-socket/"),
        "acp-a-1\n"
    );
}

#[test]
fn patterns_do_not_search_the_state_folder() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let mut place = Place::new();
    place.user = is_root().then_some(USER);
    place.write("home/shop/.env", "secret");
    printed(&place, &["exec", "--stage=s", "true"]);

    let flags = ["exec", "--workspace=../home", "--hide=**/.env"];
    let output = place.run(&[&flags[..], &["cat", "shop/.env"]].concat());

    assert_has(refused(output, 1), "shop/.env: Permission denied");
}

#[test]
fn an_agent_has_its_own_state_and_nothing_beside_it() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    place.write("home/.local/state/agent-socket/other/key", "secret");
    place.script(
        "bin/agent",
        &format!(
            "touch ~/own; cat ~/../other/key >seen; mkdir ~/../planted
             mv ../home/.local/state ../home/.local/aside; exec {} agent.py",
            python()
        ),
    );

    stdout_of(&mut acp(&place, json!({"write": ["home"]}), &["-p", "go"]));

    assert_eq!(place.read("ws/seen"), "");
    let found = place.outside("cd ~/.local/state/agent-socket; ls acp-*/own; ls");
    assert!(!found.contains("planted"), "{found}");
    assert_eq!(listed(&place, "state"), ["completed"]);
}

#[test]
fn a_stage_never_brings_a_store_into_being() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let mut place = Place::new();
    place.keep_our_folders_out_of_the_home();
    let make = "mkdir -p .local/state/agent-socket/runs/a; touch other
                touch .local/state/agent-socket/runs/a/run.json";
    let staged = ["exec", "--workspace=../home", "--stage=s", "sh", "-c", make];
    printed(&place, &staged);

    place.run(&["stage", "apply", "s", "--force"]);

    assert!(place.path("home/other").exists());
    assert!(!place.path(STORE).exists());
}

#[test]
fn a_lower_tier_warns_where_commands_could_make_the_store() {
    if !machine_has("Landlock", works(Isolation::Landlock)) {
        return;
    }
    let place = Place::new();
    let warns = |flag| {
        let output = succeeded(place.run(&["exec", "--isolation=landlock", flag, "true"]));
        stderr(&output).contains("set XDG_STATE_HOME")
    };

    assert!(warns("--write=../home"));
    assert!(!warns("--read=../home"));
}

#[test]
fn nothing_is_made_in_the_workspace_or_behind_a_link_in_it() {
    for (state, cause) in [
        ("ws/state", "it lies in the workspace"),
        ("ws/link", "a link that commands can change"),
    ] {
        let mut place = Place::new();
        symlink(place.path("home"), place.path("ws/link")).unwrap();
        place
            .env
            .push(("XDG_STATE_HOME", place.path(state).display().to_string()));

        assert_has(stderr(&finished_run(&place, json!({}), "a")), cause);
        assert_eq!(place.outside("find .. -name runs"), "");
    }
}

#[test]
fn a_command_cannot_ask_its_runs_socket_for_a_shell() {
    let ask = r#"
import socket, sys
connection = socket.socket(socket.AF_UNIX)
try:
    connection.connect(sys.argv[1])
    connection.sendall(b'{"command": "shell", "path": "/bin/sh"}\n')
except BrokenPipeError:
    pass
print(connection.recv(1000))"#;

    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        place.write("ws/ask.py", ask);
        let served = place.serve(json!({"isolation": tier, "keepRuns": 1}));
        let line = format!("{} ask.py ../{STORE}/*/control", python());
        let line = line.replace('*', &folder_names(&place)[0]);

        let result = served.execute(&line, 80).unwrap().to_string();
        let reasons = [
            "serves only its owner",
            "FileNotFoundError",
            "PermissionError",
        ];
        assert!(reasons.iter().any(|it| result.contains(it)), "{result}");
        assert_eq!(place.outside(&line), "b'.'\n");
    }
}
