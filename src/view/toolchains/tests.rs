//! What is shown of the toolchains, and what is not.

use super::python::base_in_line;
use super::*;
use crate::view::options::Isolation;
use crate::view::sample::{NOTHING, Sample};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The rows that the toolchains add, with these folders as the path.
fn shown(sample: &Sample, path: &[&str]) -> Vec<String> {
    let mut asked = sample.asked.clone();
    let path = std::env::join_paths(path.iter().map(|name| sample.path(name))).unwrap();
    asked.env.insert("PATH".into(), path);

    let mut mounts = sample.mounts(Isolation::Full, &[]);
    show(&asked, &sample.machine, &mut mounts);

    let mut rows = sample.rows(mounts.shown());
    rows.retain(|row| row != "Write ws");
    rows
}

fn install_python(sample: &Sample, root: &str) -> PathBuf {
    sample.file(&format!("{root}/lib/python3.12/os.py"), "");
    sample.program(&format!("{root}/bin/python3"))
}

fn make_virtualenv(sample: &Sample, root: &str, python: &Path) {
    sample.file(&format!("{root}/pyvenv.cfg"), "");
    sample.link(&format!("{root}/bin/python"), python);
}

#[test]
fn only_the_known_parts_of_an_installation_are_shown() {
    let sample = Sample::new();
    for name in ["bin", "lib", "share", "conf", "src", "credentials"] {
        sample.folder(&format!("tool/{name}"));
    }

    let expected = ["Read tool/bin", "Read tool/lib", "Read tool/share"];
    assert_eq!(shown(&sample, &["tool/bin", "missing"]), expected);
}

#[test]
fn a_kind_of_installation_has_its_further_parts() {
    let sample = Sample::new();
    sample.program("jdk/bin/java");
    sample.folder("jdk/conf");
    sample.folder("jdk/boot");

    assert_eq!(
        shown(&sample, &["jdk/bin"]),
        ["Read jdk/bin", "Read jdk/conf"]
    );
}

#[test]
fn a_folder_with_another_name_than_bin_is_shown_alone() {
    let sample = Sample::new();
    sample.folder("tool/scripts");
    sample.folder("tool/lib");

    assert_eq!(shown(&sample, &["tool/scripts"]), ["Read tool/scripts"]);
}

#[test]
fn in_the_home_and_in_local_only_bin_and_lib_are_shown() {
    for root in ["home", "home/.local"] {
        let sample = Sample::new();
        for name in ["bin", "lib", "share"] {
            sample.folder(&format!("{root}/{name}"));
        }

        let expected = [format!("Read {root}/bin"), format!("Read {root}/lib")];
        assert_eq!(shown(&sample, &[&format!("{root}/bin")]), expected);
    }
}

#[test]
fn the_home_the_shared_folders_and_the_distributions_are_passed_over() {
    let mut sample = Sample::new();
    sample.folder("usr/bin");
    assert_eq!(shown(&sample, &["home", "home/..", "usr/bin"]), NOTHING);

    sample.machine.home = "/nonexistent".into();
    assert_eq!(shown(&sample, &["/tmp", "home"]), ["Read home"]);
}

#[test]
fn a_relative_folder_on_the_path_is_passed_over() {
    let mut sample = Sample::new();
    sample.set_variable("PATH", "src");
    assert!(Path::new("src").is_dir());

    let mut mounts = sample.mounts(Isolation::Full, &[]);
    show(&sample.asked, &sample.machine, &mut mounts);
    assert_eq!(sample.rows(mounts.shown()), ["Write ws"]);
}

#[test]
fn a_part_that_leads_to_the_home_or_through_the_workspace_is_not_shown() {
    let sample = Sample::new();
    sample.folder("tool/bin");
    sample.link("tool/share", "../home");
    sample.link("tool/lib", sample.link("ws/lib", sample.folder("keys")));
    sample.link("tool/include", sample.folder("headers"));

    assert_eq!(
        shown(&sample, &["tool/bin"]),
        ["Read headers", "Read tool/bin"]
    );
}

#[test]
fn a_link_on_the_path_shows_the_program_that_it_leads_to() {
    let sample = Sample::new();
    sample.link("links/installed", sample.program("tool/bin/tool"));
    sample.folder("tool/lib");
    sample.link("links/single", sample.program("downloads/single"));
    sample.link("links/text", sample.file("notes/text", ""));
    sample.link("links/folder", sample.folder("keys"));

    let expected = [
        "Read downloads/single",
        "Read links",
        "Read tool/bin",
        "Read tool/lib",
    ];
    assert_eq!(shown(&sample, &["links"]), expected);
}

#[test]
fn a_node_program_shows_its_outermost_packages() {
    let sample = Sample::new();
    let program = sample.program("npm/node_modules/a/node_modules/b/bin/b");
    sample.link("links/b", program);

    assert_eq!(
        shown(&sample, &["links"]),
        ["Read links", "Read npm/node_modules"]
    );
}

#[test]
fn a_tool_in_a_virtualenv_shows_that_virtualenvs_python() {
    let sample = Sample::new();
    let python = install_python(&sample, "python");
    sample.link("links/tool", sample.program("pipx/bin/tool"));
    sample.link("pipx/bin/python", &python);
    assert_eq!(shown(&sample, &["links"]), ["Read links", "Read pipx/bin"]);

    sample.file("pipx/pyvenv.cfg", "");
    let expected = [
        "Read links",
        "Read pipx/bin",
        "Read pipx/pyvenv.cfg",
        "Read python/bin",
        "Read python/lib",
    ];
    assert_eq!(shown(&sample, &["links"]), expected);
}

#[test]
fn a_link_in_the_workspace_is_followed_only_to_an_installation_of_python() {
    for virtualenv in ["ws/.venv", "ws/venv"] {
        let sample = Sample::new();
        make_virtualenv(&sample, virtualenv, &sample.program("python/bin/python3"));
        sample.folder("python/lib/other");
        assert_eq!(shown(&sample, &[]), NOTHING);

        install_python(&sample, "python");
        assert_eq!(shown(&sample, &[]), ["Read python/bin", "Read python/lib"]);
    }
}

#[test]
fn a_link_in_the_workspace_opens_no_file_that_merely_lies_near_a_python() {
    let sample = Sample::new();
    install_python(&sample, "python");
    make_virtualenv(&sample, "ws/.venv", &sample.program("python/own/deploy"));

    assert_eq!(shown(&sample, &[]), NOTHING);
}

#[test]
fn a_folder_of_the_path_that_commands_can_redirect_is_not_shown() {
    let sample = Sample::new();
    sample.link("ws/bin", sample.folder("keys"));

    assert_eq!(shown(&sample, &["ws/bin"]), NOTHING);
    assert_eq!(shown(&sample, &["keys"]), ["Read keys"]);
}

#[test]
fn a_virtualenv_with_a_copied_interpreter_shows_its_base_if_that_is_a_python() {
    let sample = Sample::new();
    sample.program("ws/env/bin/python");
    let base = sample.program("python/bin/python3").with_file_name("");
    sample.file(
        "ws/env/pyvenv.cfg",
        &format!("a = b\nhome = {}", base.display()),
    );
    assert_eq!(shown(&sample, &["ws/env/bin"]), NOTHING);

    install_python(&sample, "python");
    let expected = ["Read python/bin", "Read python/lib"];
    assert_eq!(shown(&sample, &["ws/env/bin"]), expected);
}

#[test]
fn uvs_pythons_are_shown_where_uv_keeps_them() {
    let mut sample = Sample::new();
    sample.folder("home/.local/share/uv/python");
    assert_eq!(shown(&sample, &[]), ["Read home/.local/share/uv/python"]);

    sample.set_variable("UV_PYTHON_INSTALL_DIR", sample.folder("pythons"));
    assert_eq!(shown(&sample, &[]), ["Read pythons"]);
}

#[test]
fn a_named_program_is_shown_with_its_installation_unless_commands_can_redirect_it() {
    let mut sample = Sample::new();
    // Not executable, as a script for an interpreter need not be.
    let script = sample.file("agent/bin/main.js", "");
    sample.folder("agent/lib");

    sample.asked.programs = vec![sample.link("ws/agent", &script)];
    assert_eq!(shown(&sample, &[]), NOTHING);

    sample.asked.programs = vec![script, sample.file("single.js", "")];
    let expected = ["Read agent/bin", "Read agent/lib", "Read single.js"];
    assert_eq!(shown(&sample, &[]), expected);
}

#[test]
fn a_named_script_shows_its_interpreter_and_the_virtualenv_on_the_way() {
    let mut sample = Sample::new();
    make_virtualenv(&sample, "env", &install_python(&sample, "python"));
    let line = format!("#!{}", sample.path("env/bin/python").display());
    sample.asked.programs = vec![sample.file("agent", &line)];

    let expected = [
        "Read agent",
        "Read env/bin",
        "Read env/pyvenv.cfg",
        "Read python/bin",
        "Read python/lib",
    ];
    assert_eq!(shown(&sample, &[]), expected);
}

#[test]
fn the_named_python_is_a_path_or_is_looked_up() {
    let mut sample = Sample::new();
    let python = install_python(&sample, "python");
    let path = sample.path("python/bin").into_os_string();
    assert_eq!(named_python(&sample.asked, &path), None);

    sample.asked.python = Some("python3".into());
    assert_eq!(named_python(&sample.asked, &path), Some(python.clone()));
    assert_eq!(shown(&sample, &[]), NOTHING);

    sample.asked.python = Some(python.to_str().unwrap().into());
    assert_eq!(shown(&sample, &[]), ["Read python/bin", "Read python/lib"]);
}

#[test]
fn rusts_toolchains_and_downloads_are_shown_if_cargo_is_on_the_path() {
    let mut sample = Sample::new();
    sample.program("home/.cargo/bin/cargo");
    sample.folder("home/.cargo/registry");
    sample.file("home/.cargo/credentials.toml", "");
    sample.folder("home/.rustup/toolchains");
    assert_eq!(shown(&sample, &[]), NOTHING);

    let expected = [
        "Read home/.cargo/bin",
        "Cache home/.cargo/registry",
        "Read home/.rustup/toolchains",
    ];
    assert_eq!(shown(&sample, &["home/.cargo/bin"]), expected);

    sample.folder("cargo/git");
    sample.file("rustup/settings.toml", "");
    sample.folder("rustup/update-hashes");
    sample.set_variable("CARGO_HOME", sample.path("cargo"));
    sample.set_variable("RUSTUP_HOME", sample.path("rustup"));
    let expected = [
        "Cache cargo/git",
        "Read home/.cargo/bin",
        "Read rustup/settings.toml",
        "Read rustup/update-hashes",
    ];
    assert_eq!(shown(&sample, &["home/.cargo/bin"]), expected);
}

#[test]
fn a_first_line_that_a_command_may_have_written_shows_only_a_python() {
    let mut sample = Sample::new();
    let private = format!("#!{}", sample.program("private/bin/tool").display());
    sample.asked.programs = vec![sample.file("agent", &private)];
    assert_eq!(shown(&sample, &[]), ["Read agent", "Read private/bin"]);

    sample.asked.programs = vec![sample.file("ws/agent", &private)];
    assert_eq!(shown(&sample, &[]), NOTHING);

    let python = install_python(&sample, "python");
    sample.file("ws/agent", &format!("#!{}", python.display()));
    assert_eq!(shown(&sample, &[]), ["Read python/bin", "Read python/lib"]);
}

#[test]
fn a_planted_link_to_no_python_opens_no_virtualenv() {
    let mut sample = Sample::new();
    make_virtualenv(&sample, "other", &install_python(&sample, "python"));

    sample.asked.programs = vec![sample.link("ws/agent", sample.path("other/bin/missing"))];
    assert_eq!(shown(&sample, &[]), NOTHING);
}

/// The folder stands for an agent's home, or for a `write` path of an earlier run.
#[test]
fn a_python_that_a_command_made_up_elsewhere_opens_nothing_beyond_its_own_folder() {
    let sample = Sample::new();
    let python = install_python(&sample, "once");
    sample.link("once/share", sample.folder("keys"));
    sample.link("once/lib64", "lib");
    make_virtualenv(&sample, "once", &sample.program("private/bin/tool"));
    let its_own = ["Read once/bin", "Read once/lib", "Read once/pyvenv.cfg"];

    let link = sample.link("ws/.venv/bin/python", &python);
    assert_eq!(shown(&sample, &[]), its_own);
    std::fs::remove_file(link).unwrap();

    let base = format!("home = {}", sample.path("once/bin").display());
    sample.file("ws/.venv/pyvenv.cfg", &base);
    assert_eq!(shown(&sample, &["ws/.venv/bin"]), its_own);

    let mut sample = sample;
    sample.asked.programs = vec![sample.file("ws/agent", &format!("#!{}", python.display()))];
    assert_eq!(shown(&sample, &[]), its_own);

    // The owner's word counts for more.
    let rows = shown(&sample, &["once/bin"]);
    assert!(rows.contains(&"Read keys".into()) && rows.contains(&"Read private/bin".into()));
}

#[test]
fn links_in_a_read_only_workspace_may_be_an_earlier_runs_too() {
    let mut sample = Sample::new();
    sample.asked.read_only = true;
    let keys = sample.folder("keys");
    sample.link("ws/.venv/bin/python", sample.program("keys/bin/tool"));
    sample.link("ws/.venv/share", &keys);
    sample.link("ws/bin", &keys);
    sample.link("ws/cargo/registry", &keys);
    sample.link("ws/mise.toml", sample.file("keys/a.toml", "tools.a = '1'"));
    let certificate = "-----BEGIN CERTIFICATE-----\nYQ==\n-----END CERTIFICATE-----\n";
    sample.link("ws/ca.pem", sample.file("keys/ca.pem", certificate));

    sample.program("programs/cargo");
    sample.program("programs/mise");
    let path = sample.paths(["ws/.venv/bin", "ws/bin", "programs"]);
    sample.set_variable("PATH", std::env::join_paths(path).unwrap());
    sample.set_variable("CARGO_HOME", sample.path("ws/cargo"));
    sample.set_variable("MISE_GLOBAL_CONFIG_FILE", sample.path("ws/mise.toml"));
    sample.set_variable("PIP_CERT", sample.path("ws/ca.pem"));

    let (plan, decision) = sample.decide(Isolation::Full).unwrap();
    assert!(!decision.mounts.is_partly_shown(&keys));
    let copies = sample.names(plan.files.iter().map(|file| &file.path));
    assert_eq!(copies, ["home/.gitconfig", "home/.agent-socket-ignore"]);

    // A virtualenv still works.
    let python = install_python(&sample, "python");
    make_virtualenv(&sample, "ws/venv", &python);
    let (_, decision) = sample.decide(Isolation::Full).unwrap();
    assert!(decision.mounts.is_shown(&python));
}

#[test]
fn a_virtualenvs_base_is_a_plain_absolute_path_in_bytes() {
    let base = base_in_line(b"home=/\xff").unwrap();
    assert_eq!(base.as_os_str().as_bytes(), b"/\xff");

    for line in ["home = bin", "home = /a/b/..", "homes = /a"] {
        assert_eq!(base_in_line(line.as_bytes()), None, "{line}");
    }
}

/// The links that a sandbox's home starts with.
fn links(sample: &Sample) -> Vec<String> {
    let (plan, _) = sample.decide(Isolation::Full).unwrap();
    sample.links(&plan.links)
}

fn variable(sample: &Sample, tier: Isolation, name: &str) -> Option<String> {
    let (_, decision) = sample.decide(tier).unwrap();
    Some(sample.text(decision.env.get(OsStr::new(name))?.display()))
}

fn put_on_path(sample: &mut Sample, program: &str) {
    sample.program(&format!("programs/{program}"));
    sample.set_variable("PATH", sample.path("programs"));
}

#[test]
fn cargos_downloads_are_linked_only_from_elsewhere_and_not_into_an_agents_home() {
    let mut sample = Sample::new();
    put_on_path(&mut sample, "cargo");
    sample.folder("cargo/registry");
    sample.folder("home/.cargo/registry");
    assert_eq!(links(&sample), NOTHING);

    sample.set_variable("CARGO_HOME", sample.path("cargo"));
    assert_eq!(links(&sample), ["\"cargo/registry\" home/.cargo/registry"]);

    sample.asked.home = Some(sample.folder("agents"));
    assert_eq!(links(&sample), NOTHING);
}

#[test]
fn nothing_is_made_in_a_part_of_the_home_that_is_the_owners() {
    let mut sample = Sample::new();
    put_on_path(&mut sample, "cargo");
    sample.folder("cargo/registry");
    sample.set_variable("CARGO_HOME", sample.path("cargo"));
    assert_eq!(links(&sample).len(), 1);

    sample.asked.write = vec![sample.folder("home/.cargo")];
    assert_eq!(links(&sample), NOTHING);
}

#[test]
fn rustup_is_told_of_its_folder_if_that_exists_outside_the_home() {
    let mut sample = Sample::new();
    put_on_path(&mut sample, "cargo");
    let told = |sample: &Sample| variable(sample, Isolation::Full, "RUSTUP_HOME");

    sample.folder("home/.rustup");
    assert_eq!(told(&sample), None);
    sample.set_variable("RUSTUP_HOME", sample.path("rustup"));
    assert_eq!(told(&sample), None);
    sample.folder("rustup");
    assert_eq!(told(&sample).unwrap(), "rustup");
}

#[test]
fn a_link_that_a_command_left_in_a_store_opens_nothing() {
    let mut sample = Sample::new();
    sample.program("programs/cargo");

    for (cargo, is_shown) in [("ws/cargo", false), ("cargo", true)] {
        sample.link(&format!("{cargo}/registry"), sample.folder("keys"));
        sample.set_variable("CARGO_HOME", sample.path(cargo));
        let rows = shown(&sample, &["programs"]);
        assert_eq!(rows.contains(&"Cache keys".into()), is_shown);
    }
}

#[test]
fn gos_modules_are_found_where_its_variables_say() {
    let mut sample = Sample::new();
    put_on_path(&mut sample, "go");
    for cache in ["home/go/pkg/mod", "first/pkg/mod", "modules"] {
        sample.folder(cache);
    }
    let told = |sample: &Sample| variable(sample, Isolation::Full, "GOMODCACHE");

    sample.set_variable("GOMODCACHE", "");
    assert_eq!(told(&sample), None);
    let list = std::env::join_paths(sample.paths(["first", "second"])).unwrap();
    sample.set_variable("GOPATH", list);
    assert_eq!(told(&sample).unwrap(), "first/pkg/mod");
    sample.set_variable("GOMODCACHE", sample.path("modules"));
    assert_eq!(told(&sample).unwrap(), "modules");
}

#[test]
fn gos_clones_are_hidden_even_if_there_are_none_yet() {
    let mut sample = Sample::new();
    put_on_path(&mut sample, "go");
    sample.folder("home/go/pkg/mod");

    let expected = [
        "Cache home/go/pkg/mod",
        "Private home/go/pkg/mod/cache/vcs",
        "Read programs",
    ];
    assert_eq!(shown(&sample, &["programs"]), expected);
}

#[test]
fn a_store_that_is_the_whole_home_is_not_shown() {
    let mut sample = Sample::new();
    sample.program("programs/go");
    sample.set_variable("GOMODCACHE", sample.path("home"));

    assert_eq!(shown(&sample, &["programs"]), ["Read programs"]);
}

#[test]
fn settings_that_cannot_be_copied_safely_get_a_warning_and_no_copy() {
    let mut sample = Sample::new();
    put_on_path(&mut sample, "mise");
    let good = sample.file("good.toml", "[tools]");

    for (config, cause) in [
        (sample.file("bad.toml", "[tools"), Some("syntax")),
        (sample.file("big.toml", &" ".repeat(1 << 20)), Some("bytes")),
        (sample.link("ws/link.toml", &good), Some("a link")),
        (sample.link("link.toml", &good), None),
    ] {
        sample.set_variable("MISE_GLOBAL_CONFIG_FILE", config);
        let (plan, decision) = sample.decide(Isolation::Full).unwrap();

        let is_copied = plan.files.iter().any(|file| file.text == "[tools]\n");
        assert_eq!(is_copied, cause.is_none());
        let warnings = decision.warnings.concat();
        assert!(cause.map_or(warnings.is_empty(), |it| warnings.contains(it)));
    }
}
