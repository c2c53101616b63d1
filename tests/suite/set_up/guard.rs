//! No sandbox can write or create the default file.

use super::support::{
    BUSY, DEFAULT_FILE, DENIED, READ_ONLY, assert_fails, commit_all, exec, has_full_isolation,
    printed,
};
use crate::common::{LONG, Place, assert_has, machine_has, stderr, stdout, works};
use crate::library::copy::is_run_in_a_copy;
use agent_socket::{Host, Isolation, LocalSandbox};
use serde_json::json;

const IN_THE_HOME: [&str; 2] = ["--workspace", "../home"];

#[test]
fn it_cannot_be_made_from_any_folder_above_it_whichever_config_is_read() {
    if !has_full_isolation() {
        return;
    }

    for (workspace, way, reason) in [
        ("home", ".config/agent-socket", READ_ONLY),
        ("home/.config", "agent-socket", READ_ONLY),
        ("home/.config/agent-socket", ".", DENIED),
    ] {
        let place = Place::new();
        place.write("named.json", "{}");
        place.outside(&format!("mkdir -p ../{workspace}"));
        let folder = format!("../{workspace}");

        for choice in ["--quiet", "--no-config", "--config=../named.json"] {
            let flags = ["--workspace", &folder, choice];
            let make = format!("mkdir -p {way}; echo {{}} >>{way}/config.json");
            assert_fails(&place, &flags, &make, reason);
            printed(&place, &flags, "mkdir other; touch other/file; rm -r other");
        }
        assert_eq!(place.outside(&format!("ls -A {folder}")), "");
    }
}

#[test]
fn it_cannot_be_read_changed_or_moved_aside() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.write(DEFAULT_FILE, "{ }");
    place.write("home/.config/other/config.json", "{ }");

    for choice in ["--quiet", "--no-config"] {
        let flags = ["--workspace", "../home", choice];
        for (line, reason) in [
            ("cat .config/agent-socket/config.json", DENIED),
            ("echo >>.config/agent-socket/config.json", DENIED),
            ("rm -f .config/agent-socket/config.json", READ_ONLY),
            ("mv .config/agent-socket .config/aside", BUSY),
            ("mv .config aside", BUSY),
        ] {
            assert_fails(&place, &flags, line, reason);
        }
        printed(&place, &flags, "echo >>.config/other/config.json");
    }
    assert_eq!(place.read(DEFAULT_FILE), "{ }");

    let shown = ["--no-config", "--read", "../home"];
    assert_fails(&place, &shown, &format!("cat ../{DEFAULT_FILE}"), DENIED);
}

#[test]
fn the_one_that_shells_without_the_variable_read_is_guarded_too() {
    if !has_full_isolation() {
        return;
    }
    let mut place = Place::new();
    let elsewhere = place.path("home/xdg").display().to_string();
    place.env = vec![("XDG_CONFIG_HOME", elsewhere)];

    for folder in ["xdg", ".config"] {
        let make =
            format!("mkdir -p {folder}/agent-socket; touch {folder}/agent-socket/config.json");
        assert_fails(&place, &IN_THE_HOME, &make, READ_ONLY);
    }
}

#[test]
fn a_link_into_a_repository_of_dotfiles_is_guarded_at_its_end() {
    if !has_full_isolation() {
        return;
    }
    let link_the_file = "mkdir -p ~/.config/agent-socket
                         ln -s \"$PWD/agent/config.json\" ~/.config/agent-socket/";
    let link_its_folder = "mkdir ~/.config; ln -s \"$PWD/agent\" ~/.config/agent-socket";
    let write = "mkdir -p agent; echo {} >>agent/config.json";

    for (link, reason) in [(link_the_file, DENIED), (link_its_folder, READ_ONLY)] {
        let place = Place::new();
        place.outside(link);
        assert_fails(&place, &["--no-config"], write, reason);
        assert_eq!(place.outside("ls -A"), "");

        let config = r#"{"env": {"A": "linked"}}"#;
        place.write("ws/agent/config.json", config);
        assert_fails(&place, &["--no-config"], write, DENIED);

        commit_all(&place, "ws");
        assert_fails(&place, &["--no-config"], write, READ_ONLY);
        assert_fails(&place, &[], "mv agent aside", BUSY);

        let work = "echo $A >file; git commit -qam change; cat file agent/config.json";
        assert_eq!(printed(&place, &[], work), format!("linked\n{config}"));
    }
}

#[test]
fn the_owner_can_make_and_remove_it_during_a_run_and_commands_still_cannot() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    let server = place.serve(json!({"write": ["home"]}));
    let file = place.path(DEFAULT_FILE).display().to_string();

    assert!(place.run(&["init"]).status.success());
    assert_has(server.fails(&format!("cat {file}")), DENIED);

    place.outside("rm -r ~/.config");
    let make = format!("mkdir -p ../home/.config/agent-socket; touch {file}");
    assert_has(server.fails(&make), READ_ONLY);
}

#[test]
fn a_stage_never_brings_it_into_being() {
    if !has_full_isolation() {
        return;
    }
    let place = Place::new();
    place.outside("mkdir ~/.config");

    let flags = ["--workspace", "../home/.config", "--stage", "s"];
    let make = "mkdir agent-socket; echo {} >agent-socket/config.json; touch other";
    printed(&place, &flags, make);

    let listed = stdout(&place.run(&["stage", "changes", "s"]));
    assert_has(listed, "agent-socket/config.json (withheld: config)");

    let applied = place.run(&["stage", "apply", "s", "--force"]);
    assert_has(stdout(&applied) + &stderr(&applied), "withheld");
    assert!(place.path("home/.config/other").exists());
    assert!(!place.path(DEFAULT_FILE).exists());
}

#[test]
fn an_embedders_sandbox_guards_it_too() {
    let place = Place::new();
    place.write(DEFAULT_FILE, "{}");
    if !has_full_isolation() || is_run_in_a_copy(&place) {
        return;
    }

    let sandbox = LocalSandbox::builder("../home").start().unwrap();
    let host = Host::builder().sandbox(sandbox).build().unwrap();

    let output = host.execute("echo >>.config/agent-socket/config.json", LONG);
    assert_has(output.unwrap().stderr(), DENIED);
}

#[test]
fn a_lower_tier_warns_where_commands_could_write_it() {
    const WARNING: &str = "agent-socket/config.json, which later runs obey";
    if !machine_has("Landlock", works(Isolation::Landlock)) {
        return;
    }
    let place = Place::new();
    let warns = |flags: &[&str]| {
        let output = exec(&place, flags, "true");
        assert!(output.status.success(), "{}", stderr(&output));
        stderr(&output).contains(WARNING)
    };

    for _ in ["before it exists", "once it does"] {
        assert!(warns(&["--isolation=landlock", "--workspace=../home"]));
        assert!(warns(&["--isolation=landlock", "--write=../home"]));
        assert!(warns(&["--isolation=none"]));
        assert!(!warns(&["--isolation=landlock"]));
        assert!(!warns(&["--isolation=landlock", "--read=../home"]));
        place.write(DEFAULT_FILE, "{}");
    }

    let shown = ["--isolation=landlock", "--read=../home"];
    assert_fails(&place, &shown, &format!("cat ../{DEFAULT_FILE}"), DENIED);
}
