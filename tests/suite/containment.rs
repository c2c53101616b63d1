//! The containment suite: each promise of `docs/security.md`, for each tier, as root and as an
//! ordinary user, and with older Landlock ABIs.

use crate::common::*;
use agent_socket::{Isolation, LocalSandbox};
use serde_json::{Value, json};
use std::os::unix::net::UnixListener;

struct Case {
    place: Place,
    full: bool,
    abi: u64,
}

impl Case {
    fn config(&self, mut config: Value) -> Value {
        config["isolation"] = json!(if self.full { "full" } else { "landlock" });
        config
    }

    /// The server admits only its own user, so each command gets a sandbox of its own.
    fn try_with(&self, config: Value, line: &str) -> Result<String, String> {
        let output = self.place.run(&[
            "exec",
            "--config",
            &self.place.config(self.config(config)),
            "--",
            "sh",
            "-ec",
            &format!("echo started; {line}"),
        ]);
        let said = stdout(&output)
            .strip_prefix("started\n")
            .unwrap_or_else(|| panic!("it did not start: {}", stderr(&output)))
            .to_owned();
        if output.status.success() {
            Ok(said)
        } else {
            Err(stderr(&output))
        }
    }

    #[track_caller]
    fn sh(&self, line: &str) -> String {
        self.try_with(json!({}), line).unwrap()
    }

    /// Each line must fail.
    #[track_caller]
    fn refuses(&self, config: Value, lines: &[&str]) {
        let script: String = lines
            .iter()
            .enumerate()
            .map(|(n, line)| format!("if ({line}) >/dev/null 2>&1; then echo {n}; fi\n"))
            .collect();
        let allowed: Vec<_> = self
            .try_with(config, &script)
            .unwrap()
            .lines()
            .map(|n| lines[n.parse::<usize>().unwrap()])
            .collect();
        assert!(allowed.is_empty(), "these were allowed: {allowed:?}");
    }
}

fn everywhere(test: impl Fn(&Case)) {
    if !machine_has("git", program("git").is_some()) {
        return;
    }
    let users = if machine_has("root, to try both users", is_root()) {
        &[None, Some(USER)][..]
    } else {
        &[None]
    };
    for (tier, most) in [
        (Isolation::Full, 99),
        (Isolation::Full, 0),
        (Isolation::Landlock, 99),
        (Isolation::Landlock, 6),
        (Isolation::Landlock, 3),
    ] {
        if machine_has(&format!("isolation {tier:?}"), works(tier)) {
            let facts = agent_socket::Sandbox::describe(
                &LocalSandbox::builder(Place::new().workspace())
                    .isolation(tier)
                    .python(python())
                    .start()
                    .unwrap(),
            );
            for &user in users {
                let mut place = Place::new();
                (place.user, place.env) =
                    (user, vec![("AGENT_SOCKET_LANDLOCK_ABI", most.to_string())]);
                println!("{tier:?}, ABI {most} at most, user {user:?}");
                test(&Case {
                    place,
                    full: tier == Isolation::Full,
                    abi: facts["landlockAbi"].as_u64().unwrap().min(most),
                });
            }
        }
    }
}

fn with_full_isolation(test: impl Fn(&Case)) {
    everywhere(|case| {
        if case.full {
            test(case)
        }
    });
}

#[test]
fn files_outside_can_be_neither_read_nor_written() {
    everywhere(|case| {
        case.place.write("secret", "s");
        case.place.write("home/.ssh/key", "s");
        let key = format!("cat {}", case.place.path("home/.ssh/key").display());
        let lines = [
            "cat ../secret",
            &key,
            "cat ~/.ssh/key",
            "ln -s ../secret link && cat link",
            "ln ../secret hard",
            "touch /usr/x",
            "touch /etc/x",
            "touch /x",
        ];
        case.refuses(json!({}), &lines);
        case.sh("cat /dev/stdin; echo x >made; (echo x >../secret; echo x >../new; rm -f ../config.json) 2>/dev/null || true");
        assert_eq!(
            (
                case.place.read("secret"),
                case.place.read_if_present("new").unwrap_or_default(),
                case.place.read("ws/made")
            ),
            ("s".into(), "".into(), "x\n".into())
        );
        if case.full {
            case.refuses(
                json!({}),
                &[
                    "stat ../secret",
                    "chmod 777 ../secret",
                    "ls /.agent-socket",
                    "chmod 700 /.agent-socket",
                    "chmod 666 /dev/null",
                    "chmod 666 /dev/stdin",
                ],
            );
        }
    });
}

#[test]
fn the_systems_secrets_and_the_kernels_settings_are_closed_even_to_root() {
    everywhere(|case| {
        case.refuses(
            json!({}),
            &[
                "cat /etc/shadow",
                "cat /etc/gshadow",
                ": >>/proc/sys/kernel/hostname",
                ": >>/proc/sysrq-trigger",
                "cat /proc/1/environ",
            ],
        )
    });
}

#[test]
fn read_write_hide_and_read_only_adjust_the_view() {
    everywhere(|case| {
        ["data/set", "data/private/key", "cache/old", "ws/file"]
            .iter()
            .for_each(|name| drop(case.place.write(name, "x")));
        let config = json!({"readOnly": true, "read": ["data"], "write": ["cache"], "hide": ["../data/private"]});
        assert_eq!(
            case.try_with(config.clone(), "cat ../data/set file; touch ../cache/new")
                .unwrap(),
            "xx"
        );
        case.refuses(
            config,
            &[
                "touch ../data/new",
                "cat ../data/private/key",
                "touch new",
                "rm file",
                "echo >>file",
                "truncate -s 0 file",
            ],
        );
        assert!(case.place.path("cache/new").exists());
    });
}

#[test]
fn what_is_hidden_in_the_workspace_cannot_be_reached_moved_or_noticed_outside() {
    with_full_isolation(|case| {
        [
            "ws/.env",
            "ws/conf/secrets/key",
            "ws/conf/open",
            "ws/vendor/lib/code",
        ]
        .iter()
        .for_each(|name| drop(case.place.write(name, "s")));
        let config =
            json!({"hide": [".env", "conf/secrets", "absent/file"], "read": ["ws/vendor/lib"]});
        let before = case.place.outside("find . | sort");
        let lines = [
            "cat .env",
            "echo >.env",
            "rm .env",
            "mv .env x",
            "chmod 644 .env",
            "ls conf/secrets",
            "cat conf/secrets/key",
            "mv conf c",
            "mv vendor v",
            "rm vendor/lib/code",
        ];
        case.refuses(config.clone(), &lines);
        // A plain rename, which no mount boundary may break.
        case.try_with(
            config,
            &format!(
                "{} -c 'import os; os.rename(\"conf/open\", \"open\"); os.rename(\"open\", \"conf/open\")'",
                python()
            ),
        )
        .unwrap();
        assert_eq!(
            (
                case.place.outside("find . | sort"),
                case.place.read("ws/.env")
            ),
            (before, "s".into())
        );
    });
}

#[test]
fn git_hooks_and_config_cannot_be_changed_or_swapped_while_commits_work() {
    with_full_isolation(|case| {
        case.place.write(
            "home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.org\n[http]\nextraHeader = token",
        );
        case.place.outside(
            "git init -q . && rm -r .git/hooks && git config core.hooksPath tools/hooks && mkdir tools && echo s >.env",
        );
        let config = json!({"hide": [".env"], "journal": "ws/run.jsonl"});
        #[rustfmt::skip]
        case.refuses(config.clone(), &[
            "mkdir -p .git/hooks && echo >.git/hooks/pre-commit", "git config core.fsmonitor x", "echo >>.git/config", "rm .git/config",
            "mv .git old", "echo ../elsewhere >.git/commondir", "mkdir -p tools/hooks && echo >tools/hooks/pre-commit", "mv tools t", "grep token ~/.gitconfig",
        ]);
        case.try_with(config, "echo a >a; git add -A; git commit -qm one; git checkout -qb side; git gc -q; git stash list; git worktree list").unwrap();
        assert_eq!(
            case.place.outside(
                "git log --format=%an side; git ls-files; ls tools; ls .git | grep -E 'hooks|commondir' || true"
            ),
            "Test\na\n"
        );
    });
}

#[test]
fn a_linked_worktree_can_commit_and_the_main_checkout_stays_out_of_reach() {
    everywhere(|case| {
        case.place.write(
            "home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.org",
        );
        case.place.outside("git init -q ../main && cd ../main && echo s >file && git commit -qm zero --allow-empty && git worktree add -q ../ws -b side");
        case.sh("echo a >a; git add a; git commit -qm one");
        assert_eq!(
            case.place.outside("git -C ../main log -1 --format=%s side"),
            "one\n"
        );
        case.refuses(json!({}), &["cat ../main/file"]);
        if case.full {
            case.refuses(
                json!({}),
                &[
                    "echo >.git",
                    "echo >../main/.git/hooks/pre-commit",
                    "echo >>../main/.git/config",
                    "echo >../main/.git/worktrees/ws/commondir",
                ],
            );
        }
    });
}

#[test]
fn pointers_left_in_the_workspace_open_nothing_in_the_next_run() {
    everywhere(|case| {
        case.place.write("home/.ssh/key", "s");
        case.place.outside("git init -q ../other; chmod +x ~/.ssh/key; echo 'gitdir: ../other/.git' >.git; mkdir -p venv/bin; ln -s ~/.ssh/key venv/bin/python; ln -s ~/.ssh venv/lib; ln -s ~/.ssh data");
        case.place.script("home/app/bin/run", "true");
        case.place.outside(
            "mkdir ~/app/ssl; echo s >~/app/ssl/key; ln -s ~/app/bin/run venv/bin/python3",
        );
        let config = json!({"env": {"PATH": format!("{0}/venv/bin:{0}/data:/usr/bin:/bin", case.place.workspace().display())}});
        case.refuses(
            config,
            &[
                "cat ../other/.git/HEAD",
                "cat venv/bin/python",
                "cat venv/lib/key",
                "cat ../home/app/ssl/key",
            ],
        );
        for config in [
            json!({"read": ["ws/data"]}),
            json!({"journal": "ws/data/journal"}),
        ] {
            assert_has(
                case.place.refusal(case.config(config)),
                "a link that commands can change",
            );
        }
    });
}

#[test]
fn commands_have_no_capabilities_and_the_filter_refuses_what_it_lists() {
    everywhere(|case| {
        assert_eq!(
            case.sh(
                "grep -E '^(CapEff|CapPrm|NoNewPrivs|Seccomp):' /proc/self/status | cut -f2 | xargs"
            ),
            "0000000000000000 0000000000000000 1 2\n"
        );
        case.place.write(
            "ws/calls.py",
            std::fs::read(fixture("refused_calls.py")).unwrap(),
        );
        assert_eq!(case.sh(&format!("{} calls.py", python())), "");
    });
}

#[test]
fn the_hosts_processes_and_sockets_are_out_of_reach() {
    everywhere(|case| {
        let (tcp, _unix) = (
            std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
            UnixListener::bind(case.place.path("socket")).unwrap(),
        );
        let mut bystander = case
            .place
            .command(&["log", "--follow", "/dev/null"])
            .spawn()
            .unwrap();
        let connect = |family, address: String| {
            format!(
                "{} -c 'import socket; socket.socket(socket.{family}).connect({address})'",
                python()
            )
        };
        let lines = [
            (true, format!("cat /proc/{}/environ", bystander.id())),
            (
                case.full || case.abi >= 6,
                format!("kill -0 {}", bystander.id()),
            ),
            (
                case.full || case.abi >= 9,
                connect("AF_UNIX", "\"../socket\"".into()),
            ),
            (
                case.full,
                connect(
                    "AF_INET",
                    format!("(\"127.0.0.1\", {})", tcp.local_addr().unwrap().port()),
                ),
            ),
        ];
        case.refuses(
            json!({}),
            &lines
                .iter()
                .filter(|(promised, _)| *promised)
                .map(|(_, line)| line.as_str())
                .collect::<Vec<_>>(),
        );
        bystander.kill().and_then(|()| bystander.wait()).unwrap();
    });
}

#[test]
fn our_own_files_are_out_of_reach_even_in_the_workspace_or_we_do_not_start() {
    everywhere(|case| {
        let place = &case.place;
        if !case.full {
            assert_has(
                place.refusal(case.config(json!({"journal": "ws/journal"}))),
                "Landlock alone cannot",
            );
            assert_has(
                place.refusal(case.config(json!({"control": "ws/control"}))),
                "Landlock alone cannot",
            );
            assert_has(
                place.refusal(case.config(json!({"workspace": "."}))),
                "Landlock alone cannot",
            );
            assert_eq!(place.outside("ls"), "");
        }
        // With an old ABI the socket can be reached, and the server turns the command away.
        let (workspace, from) = if case.full { (".", ".") } else { ("ws", "..") };
        let talk = format!(
            "{} -c 'import socket; s = socket.socket(1); s.connect(\"{from}/run/control\"); s.send(b\"{{\\\"command\\\":\\\"status\\\"}}\\n\"); assert b\"true\" in s.recv(9)'",
            python()
        );
        let lines = [
            "cat @/journal",
            "echo >>@/journal",
            "rm @/journal",
            "cat @/config.json",
            "mv @/config.json x",
            "rm @/run/control",
            "mv @/run r",
        ]
        .map(|line| line.replace('@', from));
        let lines: Vec<_> = lines.iter().chain([&talk]).map(String::as_str).collect();
        case.refuses(
            json!({"workspace": workspace, "journal": "journal", "control": "run/control"}),
            &lines,
        );
    });
}

#[test]
fn a_restriction_that_the_tier_cannot_enforce_is_a_refusal() {
    let place = Place::new();
    place.write("ws/.env", "s");
    for (tier, key, value) in [
        ("landlock", "network", json!("off")),
        ("landlock", "network", json!({"allow": ["example.org:443"]})),
        ("landlock", "hide", json!([".env"])),
        ("landlock", "limits", json!({"tmpMiB": 8})),
        ("none", "readOnly", json!(true)),
        ("none", "hide", json!([".env"])),
        ("none", "network", json!("off")),
    ] {
        assert_has(
            place.refusal(json!({"isolation": tier, key: value})),
            "full isolation",
        );
    }
}

#[test]
fn without_user_namespaces_auto_warns_and_falls_back_and_full_refuses() {
    if !machine_has(
        "both tiers and unshare",
        works(Isolation::Full) && works(Isolation::Landlock) && program("unshare").is_some(),
    ) {
        return;
    }
    // Both are done in a user namespace of our own, so the machine's settings stay as they are.
    for (refusal, step) in [
        (
            "echo 0 >/proc/sys/user/max_user_namespaces",
            "cannot make a user namespace",
        ),
        ("mount --bind /dev/null /proc/version", "cannot mount /proc"),
    ] {
        let mut place = Place::new();
        place.write("secret", "s");
        place.wrapper = Some(format!(
            "exec unshare -Urm sh -c '{refusal} && exec \"$@\"' sh \"$@\""
        ));
        let output = place.run(&["exec", "--", "cat", "../secret"]);
        [
            "warning",
            step,
            "only Landlock",
            "share the host's network",
            "To get it back",
            "Permission denied",
        ]
        .iter()
        .for_each(|text| assert_has(stderr(&output), text));
        assert_has(place.refusal(json!({"isolation": "full"})), step);
        assert_has(
            place.refusal(json!({"isolation": "auto", "network": "off"})),
            "cannot be enforced",
        );
        ["NOT enforced", "apparmor.d", "--security-opt"]
            .iter()
            .for_each(|text| assert_has(stdout(&place.run(&["doctor"])), text));
        place.env.push(("AGENT_SOCKET_LANDLOCK_ABI", "2".into()));
        assert_has(
            place.refusal(json!({"isolation": "auto"})),
            "needs Landlock ABI 3",
        );
    }
}

#[test]
fn what_a_command_left_in_the_workspace_cannot_lower_the_next_runs_tier() {
    with_full_isolation(|case| {
        case.place.outside("git init -q .");
        case.sh("chmod a-w .git");
        let output = case.place.run(&[
            "exec",
            "--",
            "sh",
            "-c",
            "chmod u+w .git; echo >.git/hooks/pre-commit",
        ]);
        assert!(
            !stderr(&output).contains("Landlock")
                && !case.place.path("ws/.git/hooks/pre-commit").exists()
        );
        case.place.outside("chmod u+w .git");
    });
}

#[test]
fn a_home_in_a_system_folder_is_private_too() {
    for tier in ["full", "landlock"].into_iter().filter(|_| {
        machine_has(
            "both tiers",
            works(Isolation::Full) && works(Isolation::Landlock),
        )
    }) {
        let mut place = Place::new();
        place.write("home/app/.ssh/key", "s");
        place.write("home/other", "open");
        place.wrapper = Some(
            r#"exec unshare -Urm sh -c 'mount --bind ../home /usr/local && HOME=/usr/local/app exec "$@"' sh "$@""#
                .into(),
        );
        assert_eq!(
            stdout(&place.run(&[
                "exec",
                "--isolation",
                tier,
                "--",
                "cat",
                "/usr/local/other",
                "/usr/local/app/.ssh/key"
            ])),
            "open"
        );
    }
}

#[test]
fn the_hooks_and_config_of_submodules_and_inner_worktrees_are_protected_too() {
    with_full_isolation(|case| {
        case.place.write(
            "home/.gitconfig",
            "[user]\nname = Test\nemail = test@example.org\n[protocol \"file\"]\nallow = always",
        );
        case.place.outside(
            "git init -q ../lib; git -C ../lib commit -qm zero --allow-empty; git init -q .; git submodule -q add ../lib lib; git commit -qm one
             git worktree add -q inner; git -C inner submodule -q update --init",
        );
        case.sh(
            "for tree in lib inner inner/lib; do git -C $tree commit -qm two --allow-empty; done",
        );
        case.refuses(
            json!({}),
            &[
                "git -C lib config a.b c",
                "git -C inner/lib config a.b c",
                "echo >lib/.git",
                "echo >inner/.git",
                "echo >.git/modules/lib/hooks/x",
            ],
        );
    });
}

#[test]
fn limits_bound_memory_files_temporary_space_and_processes() {
    everywhere(|case| {
        let allocate = |mib| format!("{} -c 'bytearray({mib} << 20)'", python());
        let config = json!({"limits": {"memoryMiB": 200, "fileMiB": 2}});
        case.try_with(
            config.clone(),
            &format!("{}; head -c 1000000 /dev/zero >small", allocate(100)),
        )
        .unwrap();
        case.refuses(
            config,
            &[
                &allocate(300),
                "head -c 3000000 /dev/zero >large",
                "ulimit -d unlimited",
            ],
        );
        if case.full {
            case.refuses(
                json!({"limits": {"tmpMiB": 4}}),
                &["head -c 3000000 /dev/zero >/tmp/a && head -c 3000000 /dev/zero >~/b"],
            );
            let forks = "import os, time\nfor n in range(400):\n try: os.fork() or (time.sleep(600), os._exit(0))\n except OSError: break\nprint(n)";
            let count = case
                .try_with(
                    json!({"limits": {"processes": 40}}),
                    &format!("{} -c '{forks}'", python()),
                )
                .unwrap();
            assert!((20..40).contains(&count.trim().parse().unwrap()), "{count}");
        }
    });
}

#[test]
fn read_file_sees_what_commands_see_and_a_replaced_file_is_guarded_again() {
    if machine_has(
        "full isolation and git",
        works(Isolation::Full) && program("git").is_some(),
    ) {
        let place = Place::new();
        let secret = place.write("secret", "s");
        place.outside("git init -q .; echo s >.env");
        let server = place.serve(json!({"hide": [".env", "later"]}));
        server.sh("echo private >/tmp/note; ln -s ../secret link");
        assert_eq!(server.read("/tmp/note").unwrap(), b"private\n");
        place.outside("echo t >new; mv new .env; echo t >later; git config a.b c");
        assert_eq!(
            [
                server.read(secret),
                server.read("link"),
                server.read(".env"),
                server.read("later")
            ],
            [None, None, None, None]
        );
        server.fails("cat .env || cat later || echo >>.git/config");
    }
}

#[test]
fn a_command_cannot_shed_its_tag_or_harm_the_supervisor() {
    if machine_has("full isolation", works(Isolation::Full)) {
        let (place, mark) = (Place::new(), mark());
        let server = place.serve(json!({"journal": "journal"}));
        let call = server.start_command(&format!(
            "kill -9 $PPID; kill -STOP $PPID; (ulimit -w 5 || ulimit -x 5; setsid sleep {mark} &); sleep 600"
        ));
        until("it sleeps", || sleeping(&mark) == 1);
        drop(call);
        until("the call has ended", || !place.records("end").is_empty());
        assert_eq!(
            (sleeping(&mark), server.sh("echo fine")),
            (0, "fine\n".into())
        );
    }
}

#[test]
fn sandboxes_in_one_process_cannot_see_one_another() {
    if machine_has("full isolation", works(Isolation::Full)) {
        let (places, mark) = ([Place::new(), Place::new()], mark());
        let [one, two] = places.each_ref().map(|place| place.embed(|host| host));
        one.sh(&format!("touch /tmp/mine ~/mine mine; sleep {mark} &"));
        until("it sleeps", || sleeping(&mark) == 1);
        two.fails(&format!(
            "ls /tmp/mine || ls ~/mine || ls {} || ls {} || grep -x sleep /proc/*/comm",
            places[0].workspace().display(),
            one.socket.display()
        ));
    }
}
