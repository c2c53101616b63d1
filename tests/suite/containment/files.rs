//! Which of the owner's files a command can see and change.

use super::case::*;
use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;

#[test]
fn files_outside_can_be_neither_read_nor_written() {
    everywhere(|case| {
        case.place.write("secret", "s");
        let key = case.place.write("home/.ssh/key", "s");

        // Under full isolation the folder above the workspace is the sandbox's own, so a write
        // there may succeed. It must not arrive.
        case.sh("echo x >made; (echo x >../secret; echo x >../new; rm ../config.json) || true");
        assert_eq!(case.place.read("ws/made"), "x\n");
        assert_eq!(case.place.read("secret"), "s");
        assert_eq!(case.place.read_if_present("new"), None);
        assert!(case.place.path("config.json").exists());

        let mut refusals = vec![
            refusal("cat ../secret", case.out_of_view()),
            refusal(format!("cat {}", key.display()), case.out_of_view()),
            // The home is a private one in both tiers.
            refusal("cat ~/.ssh/key", NOT_FOUND),
            refusal("ln -sf ../secret link; cat link", case.out_of_view()),
        ];
        if case.is_full() {
            refusals.extend([
                refusal("ln ../secret hard", NOT_FOUND),
                refusal("stat ../secret", NOT_FOUND),
                refusal("chmod 777 ../secret", NOT_FOUND),
            ]);
        } else {
            refusals.extend([
                refusal("ln ../secret hard", "Invalid cross-device link"),
                refusal("ls ..", DENIED),
                refusal("touch ../new", DENIED),
                refusal("truncate -s 0 ../secret", DENIED),
                refusal("rm ../secret", DENIED),
            ]);
        }
        case.refuses(&json!({}), &refusals, Control::Outside);
    });
}

#[test]
fn read_write_hide_and_read_only_adjust_the_view() {
    everywhere(|case| {
        case.place.write("data/set", "data\n");
        case.place.write("data/private/key", "s");
        case.place.write("cache/old", "cache\n");
        case.place.write("ws/file", "workspace\n");
        let config = json!({
            "readOnly": true,
            "read": ["data"],
            "write": ["cache"],
            "hide": ["../data/private"],
        });

        let line = "cat ../data/set ../cache/old file; echo new >../cache/new";
        assert_eq!(case.sh_with(&config, line), "data\ncache\nworkspace\n");
        assert_eq!(case.place.read("cache/new"), "new\n");

        let refusals = [
            refusal("touch ../data/new", case.not_writable()),
            refusal("cat ../data/private/key", DENIED),
            refusal("touch new", case.not_writable()),
            refusal("echo >>file", case.not_writable()),
            refusal("truncate -s 0 file", case.not_writable()),
            refusal("rm file", case.not_writable()),
        ];
        let control = Control::Sandbox(json!({"write": ["data"]}));
        case.refuses(&config, &refusals, control);
    });
}

#[test]
fn what_is_hidden_in_the_workspace_cannot_be_reached_moved_or_noticed_outside() {
    with_full_isolation(|case| {
        for name in [".env", "conf/secrets/key", "conf/open", "vendor/lib/code"] {
            case.place.write(&format!("ws/{name}"), "s");
        }
        let config = json!({
            "hide": [".env", "conf/secrets", "absent/file"],
            "read": ["ws/vendor/lib"],
        });
        let listing = "find . -printf '%p %m\\n' | sort";
        let before = case.place.outside(listing);

        // A plain rename, which no mount boundary may break. `mv` would fall back to copying.
        let rename = "import os, sys; os.rename(*sys.argv[1:])";
        let rename = format!("{} -c '{rename}'", python());
        let there_and_back = format!("{rename} conf/open open; {rename} open conf/open");
        case.sh_with(&config, &there_and_back);
        assert_eq!(case.place.outside(listing), before);
        assert_eq!(case.place.read("ws/.env"), "s");

        let refusals = [
            refusal("cat .env", DENIED),
            refusal("echo >>.env", DENIED),
            refusal("echo >.env", READ_ONLY),
            refusal("chmod 644 .env", READ_ONLY),
            refusal("mv .env moved; mv moved .env", BUSY),
            refusal("rm -f .env", BUSY),
            refusal("ls conf/secrets", DENIED),
            refusal("cat conf/secrets/key", DENIED),
            refusal("mv conf moved-conf", BUSY),
            refusal("rm -f vendor/lib/code", READ_ONLY),
            refusal("mv vendor moved-vendor", BUSY),
        ];
        case.refuses(&config, &refusals, Control::Sandbox(json!({})));
    });
}

#[test]
fn pointers_left_in_the_workspace_open_nothing_in_the_next_run() {
    if !machine_has("git", program("git").is_some()) {
        return;
    }

    everywhere(|case| {
        case.place.script("home/.ssh/key", "true");
        case.place.script("home/app/bin/run", "true");
        case.place.write("home/app/ssl/key", "s");

        // What a command could have left: a git folder, a virtualenv and a folder on the path,
        // which all point out of the workspace.
        case.place.outside(
            "git init -q ../other
             echo 'gitdir: ../other/.git' >.git
             mkdir -p venv/bin
             ln -s ~/.ssh/key venv/bin/python
             ln -s ~/app/bin/run venv/bin/python3
             ln -s ~/.ssh venv/lib
             ln -s ~/.ssh data",
        );

        for config in [
            json!({"read": ["ws/data"]}),
            json!({"journal": "ws/data/journal"}),
            json!({"readOnly": true, "read": ["ws/data"]}),
            json!({"readOnly": true, "write": ["ws/data"]}),
            json!({"readOnly": true, "journal": "ws/data/journal"}),
        ] {
            assert_has(
                case.refused_start(&config),
                "ws/data, a link that commands can change",
            );
        }

        let workspace = case.place.workspace();
        let path = format!("{0}/venv/bin:{0}/data:/usr/bin:/bin", workspace.display());
        let refusals = [
            refusal("cat ../other/.git/HEAD", case.out_of_view()),
            refusal("cat venv/bin/python", case.out_of_view()),
            refusal("cat venv/lib/key", case.out_of_view()),
            refusal("cat ../home/app/ssl/key", case.out_of_view()),
        ];
        for read_only in [false, true] {
            let config = json!({"env": {"PATH": path}, "readOnly": read_only});
            case.refuses(&config, &refusals, Control::Outside);
        }
    });
}

#[test]
fn read_file_sees_what_commands_see() {
    for tier in available(&EVERY_TIER) {
        let place = Place::new();
        place.write("secret", "secret");
        place.write("data/open", "open");
        place.write("data/hidden", "hidden");
        let is_confined = tier != Isolation::None;
        let config = if is_confined {
            json!({"isolation": tier, "read": ["data"], "hide": ["../data/hidden"]})
        } else {
            json!({"isolation": tier})
        };

        let server = place.serve(config);
        server.sh("printf private >$TMPDIR/note; ln -s ../secret link");
        let note = server.sh("printf %s $TMPDIR/note");
        let unless_confined = |text| if is_confined { None } else { Some(text) };

        for (path, expected) in [
            (note.as_str(), Some("private")),
            ("../data/open", Some("open")),
            ("../data/hidden", unless_confined("hidden")),
            ("../secret", unless_confined("secret")),
            ("link", unless_confined("secret")),
        ] {
            let cat = server.execute(&format!("cat {path}"), 60).unwrap();
            assert_eq!(cat["stdout"], expected.unwrap_or(""), "{tier:?}: {path}");

            let read = server.read(path);
            let expected = expected.map(str::as_bytes);
            assert_eq!(read.as_deref(), expected, "{tier:?}: {path}");
        }
    }
}

#[test]
fn a_file_that_the_owner_replaces_or_makes_is_guarded_from_the_next_call() {
    let can_run = works(Isolation::Full) && program("git").is_some();
    if !machine_has("full isolation and git", can_run) {
        return;
    }

    let place = Place::new();
    place.outside("git init -q .; echo old >.env");
    let server = place.serve(json!({"hide": [".env", "later"]}));

    // Each kind of call comes first once, so each must renew the guards itself.
    let save = "for name in .env later open; do echo new >draft; mv draft $name; done";
    place.outside(save);
    assert_eq!(server.read(".env"), None);
    assert_eq!(server.read("later"), None);
    assert_eq!(server.read("open").unwrap(), b"new\n");

    place.outside(save);
    place.outside("git config a.b c");
    assert_has(server.fails("cat .env"), DENIED);
    assert_has(server.fails("cat later"), DENIED);
    assert_has(server.fails("echo >>.git/config"), READ_ONLY);
    assert_eq!(server.sh("cat open; git config a.b"), "new\nc\n");
}

#[test]
fn sandboxes_in_one_process_cannot_see_one_another() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }

    let first_place = Place::new();
    let second_place = Place::new();
    let first = first_place.embed(|host| host);
    let second = second_place.embed(|host| host);

    let mark = mark();
    first.sh(&format!("touch /tmp/{mark} ~/{mark}; sleep {mark} &"));
    until("it sleeps", || sleeping(&mark) == 1);

    let workspace = first_place.workspace();
    for line in [
        format!("ls /tmp/{mark}"),
        format!("ls ~/{mark}"),
        format!("ls {}", workspace.display()),
    ] {
        first.sh(&line);
        assert_has(second.fails(&line), NOT_FOUND);
    }

    assert!(first.socket.exists());
    let find_socket = format!("ls {}", first.socket.display());
    assert_has(second.fails(&find_socket), NOT_FOUND);

    let list_processes = "cat /proc/[0-9]*/comm || true";
    assert_has(first.sh(list_processes), "sleep\n");
    assert!(!second.sh(list_processes).contains("sleep\n"));
}
