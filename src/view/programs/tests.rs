//! The precautions for a program that runs on the host.

use super::*;
use crate::view::options::Isolation;
use crate::view::sample::{NOTHING, Sample};

/// For a program that runs in `dir`, with the sample's `PATH`.
fn precautions(sample: &Sample, dir: &str, argv: &[&str]) -> Result<Precautions> {
    let argv: Vec<_> = argv.iter().map(OsString::from).collect();
    let path = sample.machine.variable("PATH").unwrap();
    let mounts = sample.mounts(Isolation::Full, &[]);

    Precautions::for_program(&argv, &sample.path(dir), path, &mounts, &sample.machine)
}

fn frozen(sample: &Sample, argv: &[&str]) -> Vec<String> {
    sample.names(precautions(sample, "ws", argv).unwrap().frozen)
}

fn env(sample: &Sample, dir: &str, argv: &[&str]) -> Vec<String> {
    let env = precautions(sample, dir, argv).unwrap().env;
    env.iter()
        .map(|(name, value)| sample.text(format!("{}={}", name.display(), value.display())))
        .collect()
}

#[test]
fn each_file_that_an_argument_or_one_of_its_words_names_is_frozen_once() {
    let sample = Sample::new();
    for name in ["tool", "a", "b", "c", "two words", "unnamed", "folder/file"] {
        sample.file(&format!("ws/{name}"), "");
    }

    let argv = [
        "tool",
        "--config=a",
        "cat b|sh 'c' a",
        "two words",
        "folder",
    ];
    let expected = ["ws/tool", "ws/a", "ws/b", "ws/c", "ws/two words"];
    assert_eq!(frozen(&sample, &argv), expected);
}

#[test]
fn a_scripts_interpreter_is_frozen_with_its_virtualenv() {
    let sample = Sample::new();
    let python = sample.program("ws/env/bin/python");
    sample.file("ws/env/pyvenv.cfg", "");
    sample.file("ws/tool", &format!("#!{}", python.display()));

    assert_eq!(
        frozen(&sample, &["tool"]),
        ["ws/tool", "ws/env/bin/python", "ws/env"]
    );
}

#[test]
fn the_packages_at_both_ends_of_a_link_are_frozen() {
    let sample = Sample::new();
    let target = sample.program("ws/store/node_modules/tool/main");
    sample.link("ws/node_modules/tool", target);

    let expected = [
        "ws/node_modules/tool",
        "ws/node_modules",
        "ws/store/node_modules",
    ];
    assert_eq!(frozen(&sample, &["node_modules/tool"]), expected);
}

#[test]
fn a_folder_is_frozen_if_it_is_what_an_interpreter_runs() {
    let sample = Sample::new();
    sample.folder("ws/app");

    assert_eq!(
        frozen(&sample, &["/missing/python3", "-u", "app"]),
        ["ws/app"]
    );
    assert_eq!(frozen(&sample, &["node", "other", "app"]), NOTHING);
    assert_eq!(frozen(&sample, &["/python/ls", "app"]), NOTHING);
}

#[test]
fn a_missing_script_that_commands_could_make_is_refused() {
    let sample = Sample::new();
    assert_eq!(
        sample.refusal(precautions(&sample, "ws", &["sh", "-e", "run.sh"])),
        "Invalid: the script ws/run.sh does not exist, and commands could make it"
    );

    precautions(&sample, "home", &["sh", "run.sh"]).unwrap();
    precautions(&sample, "ws", &["sh", "-c", "ls run.sh"]).unwrap();
    precautions(&sample, "ws", &["git", "status"]).unwrap();
    precautions(&sample, "ws", &["run.sh"]).unwrap();
    sample.file("ws/run.sh", "");
    assert_eq!(frozen(&sample, &["sh", "-e", "run.sh"]), ["ws/run.sh"]);
}

#[test]
fn python_is_kept_from_looking_in_a_folder_that_commands_can_write() {
    let sample = Sample::new();
    sample.file("ws/tool.py", "");
    sample.file("home/tool.py", "");
    let safe = ["PYTHONSAFEPATH=1", "PATH=/usr/bin:/bin"];

    assert_eq!(env(&sample, "ws", &["python3", "-V"]), safe);
    assert_eq!(env(&sample, "home", &["python3", "../ws/tool.py"]), safe);
    assert_eq!(env(&sample, "home", &["python3", "tool.py"]), safe[1..]);
}

#[test]
fn the_path_keeps_only_the_folders_in_which_commands_can_plant_nothing() {
    let mut sample = Sample::new();
    sample.program("ws/env/bin/tool");
    sample.file("ws/env/pyvenv.cfg", "");
    let mut folders = sample.paths(["ws/bin", "home/bin", "ws/env/bin"]);
    folders.push("relative".into());
    sample.set_variable("PATH", std::env::join_paths(folders).unwrap());

    assert_eq!(env(&sample, "ws", &["ls"])[1], "PATH=home/bin");
    assert_eq!(
        env(&sample, "ws", &["env/bin/tool"])[1],
        "PATH=home/bin:ws/env/bin"
    );
}
