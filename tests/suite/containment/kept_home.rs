//! A home that lasts: what it keeps, whom it is kept from, and what commands can leave in it.

use super::case::*;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::{Value, json};

const HOMES: &str = "home/.local/state/agent-socket/homes";

fn kept() -> Value {
    json!({"keepHome": true})
}

/// A stand-in for Cargo in the place's home, with one download.
fn install_cargo(place: &mut Place) {
    place.script("home/.cargo/bin/cargo", "echo cargo");
    place.write("home/.cargo/registry/old", "old\n");
    let path = format!("{}:/usr/bin:/bin", place.path("home/.cargo/bin").display());
    place.env.push(("PATH", path));
}

#[test]
fn a_kept_home_lasts_for_its_workspace_alone() {
    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        place.write("other/file", "");
        let run = |flags: &[&str], line| {
            let config = place.config(json!({"isolation": tier}));
            let mut command = place.command(&["exec", "--config", &config]);
            stdout_of(command.args(flags).args(["--", "sh", "-ec", line]))
        };

        let write = "mkdir -p ~/.cache/x; echo kept >~/.cache/x/f; echo ~";
        let home = run(&["--keep-home"], write);
        if tier == Isolation::Full {
            assert_eq!(home, place.outside("echo ~"));
        }

        let read = "cat ~/.cache/x/f || echo none";
        assert_eq!(run(&["--keep-home"], read), "kept\n");
        assert_eq!(run(&[], read), "none\n");
        let elsewhere = ["--keep-home", "--workspace", "../other"];
        assert_eq!(run(&elsewhere, read), "none\n");
        assert_eq!(place.outside(read), "none\n");

        let stored = format!("cd ../{HOMES}/ws-*; stat -c %a .; cat home/.cache/x/f");
        assert_eq!(place.outside(&stored), "700\nkept\n");
    }
}

#[test]
fn doctor_says_where_the_home_is_kept_and_a_remote_sandbox_refuses_the_key() {
    let place = Place::new();
    let report = place.run(&["doctor", "--config", &place.config(kept())]);
    let folder = place.path(HOMES).join("ws-");
    assert_has(stdout(&report), &format!("kept in {}", folder.display()));

    let refusal = place.refusal(json!({"keepHome": true, "via": ["sh", "-c"]}));
    assert_has(refusal, "\"keepHome\" cannot be enforced together with");
}

#[test]
fn nothing_left_in_a_kept_home_is_followed_or_stops_the_next_start() {
    everywhere(|case| {
        install_cargo(&mut case.place);
        case.place.write("home/.gitconfig", "[user]\nname = Ada");
        case.place.write("victim/file", "untouched");
        case.sh_with(&kept(), "true");

        // Left from outside, since one run's own mounts would keep it from some of these.
        let victim = case.place.path("victim");
        let victim = victim.display();
        for leave in [
            format!("ln -s {victim} .cargo; ln -s {victim}/new .gitconfig"),
            format!("mkdir .cargo; ln -s {victim} .cargo/registry; ln {victim}/file .gitconfig"),
            "mkfifo .cargo .gitconfig .agent-socket-ignore".into(),
            "echo mine >.cargo; mkdir -p .gitconfig/a .agent-socket-ignore".into(),
            "mkdir -p .cargo/registry/a; touch .gitconfig; chmod 0 .cargo/* .cargo .git* .".into(),
        ] {
            case.place.outside(&format!(
                "cd ../{HOMES}/*/home; rm -rf .cargo .gitconfig .agent-socket-ignore; {leave}"
            ));

            let work = "cargo; git config user.name; cat ~/.cargo/registry/old ~/.agent-s*ignore";
            assert_eq!(case.sh_with(&kept(), work), "cargo\nAda\nold\n", "{leave}");
            assert_eq!(case.place.outside("ls -A ../victim"), "file\n");
            assert_eq!(case.place.read("victim/file"), "untouched");
        }
        assert_eq!(case.sh_with(&kept(), "cat ~/.cargo.moved-*"), "mine\n");
    });
}

#[test]
fn our_files_in_a_kept_home_are_renewed() {
    everywhere(|case| {
        case.place.write("home/.gitconfig", "[user]\nname = Old");
        case.sh_with(&kept(), "git config --global user.name Changed");

        case.place.write("home/.gitconfig", "[user]\nname = New");
        assert_eq!(case.sh_with(&kept(), "git config user.name"), "New\n");
    });
}

#[test]
fn what_commands_add_to_a_cache_is_kept_and_never_reaches_the_owners() {
    with_full_isolation(|case| {
        install_cargo(&mut case.place);
        case.sh_with(&kept(), "cd ~/.cargo/registry; echo new >new; chmod 0 .");
        case.place.write("home/.cargo/registry/later", "later\n");

        let read = "cat ~/.cargo/registry/*";
        assert_eq!(case.sh_with(&kept(), read), "later\nnew\nold\n");
        assert_eq!(case.sh(read), "later\nold\n");
        assert_eq!(case.place.outside(read), "later\nold\n");
    });
}

#[test]
fn what_was_kept_before_the_owner_had_a_cache_stays_usable() {
    // The second has a link where we put a private folder.
    for (leave, owners) in [
        ("mkdir cache", "cache/download"),
        ("ln -s / cache", "other"),
    ] {
        with_full_isolation(|case| {
            case.place.script("home/bin/go", "");
            let path = format!("{}:/usr/bin:/bin", case.place.path("home/bin").display());
            case.place.env.push(("PATH", path));
            let fill = format!("mkdir -p ~/go/pkg/mod; cd ~/go/pkg/mod; echo kept >a; {leave}");
            case.sh_with(&kept(), &fill);

            case.place
                .outside(&format!("mkdir -p ~/go/pkg/mod/{owners}"));
            case.place.write("home/go/pkg/mod/b", "owners\n");
            case.sh_with(&kept(), "echo later >~/go/pkg/mod/c");

            let read = "cat ~/go/pkg/mod/?";
            assert_eq!(case.sh_with(&kept(), read), "kept\nowners\nlater\n");
            assert_eq!(case.place.outside(read), "owners\n");
        });
    }
}

#[test]
fn two_runs_share_a_kept_home_and_each_has_its_own_ignores() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let mut place = Place::new();
    install_cargo(&mut place);
    place.write("ws/secret", "");
    let first = place.serve(json!({"keepHome": true, "hide": ["secret"]}));
    first.sh("echo first >~/note");

    let line = "cat ~/note ~/.agent-socket-ignore; touch ~/.cargo/registry/x; echo second >~/note";
    let mut second = place.command(&["exec", "--keep-home", "--", "sh", "-ec", line]);
    assert_eq!(stdout_of(&mut second), "first\n");

    let line = "cat ~/note ~/.agent-socket-ignore; cargo; ls ~/.cargo/registry";
    assert_eq!(first.sh(line), "second\n/secret\ncargo\nold\n");
}

#[test]
fn a_kept_home_is_hidden_from_a_sandbox_that_shows_the_state_folder() {
    everywhere(|case| {
        case.place.write("other/file", "");
        case.sh_with(
            &json!({"keepHome": true, "workspace": "other"}),
            "touch ~/f",
        );
        let file = case.place.outside(&format!("realpath ../{HOMES}/*/home/f"));
        let beside = case.place.write("home/.local/state/beside", "shown");

        for keep_home in [false, true] {
            let config = json!({"read": ["home/.local"], "keepHome": keep_home});
            let line = format!("touch ~/own; cat {}", beside.display());
            assert_eq!(case.sh_with(&config, &line), "shown");

            let read = refusal(format!("cat {file}"), DENIED);
            case.refuses(&config, &[read], Control::Outside);
        }
    });
}

#[test]
fn landlock_alone_warns_of_kept_homes_in_a_writable_folder() {
    with_landlock_alone(|case| {
        case.place.write("home/.local/file", "");
        case.place.outside(&format!("mkdir -p ../{HOMES}"));
        let warns = |key: &str| {
            let config = case.with_tier(&json!({key: ["home/.local"]}));
            let config = case.place.config(config);
            let said = stderr(&case.place.run(&["exec", "--config", &config, "true"]));
            said.contains("can read and change the runs, stages and homes")
        };

        assert!(warns("write"));
        assert!(!warns("read"));
    });
}

#[test]
fn a_workspace_in_the_home_cannot_be_moved_from_under_its_guards() {
    with_full_isolation(|case| {
        // The workspace's parent is a mount, which cannot be moved in any case.
        case.place.write("home/src/team/shop/.env", "secret");

        for keep_home in [false, true] {
            let unguarded = json!({"workspace": "home/src/team/shop", "keepHome": keep_home});
            let mut guarded = unguarded.clone();
            guarded["hide"] = json!([".env"]);

            let moves = [refusal("mv ~/src ~/moved", BUSY)];
            case.refuses(&guarded, &moves, Control::Sandbox(unguarded));
        }
    });
}

#[test]
fn the_start_runs_no_python_that_was_left_in_a_kept_home() {
    with_full_isolation(|case| {
        let path = format!("{}:/usr/bin:/bin", case.place.path("home/bin").display());
        case.place.env.push(("PATH", path));
        let config = json!({"keepHome": true, "python": null});
        let plant = "mkdir ~/bin; echo 'echo ran >>~/log' >~/bin/python3; chmod +x ~/bin/*";
        case.sh_with(&config, plant);

        assert_eq!(case.sh_with(&config, "python3; cat ~/log"), "ran\n");
    });
}
