//! The variables that commands get.

use super::*;
use crate::view::sample::Sample;

const ALWAYS: [&str; 5] = [
    "HOME=home",
    "LANG=C.UTF-8",
    "PATH=",
    "TERM=dumb",
    "TMPDIR=/tmp",
];

fn variables(sample: &Sample) -> Vec<String> {
    let folders = OwnFolders {
        home: sample.path("home"),
        tmp: "/tmp".into(),
        are_known_only_by_variables: false,
    };

    let env = for_commands(&sample.asked, &sample.machine, &folders, &Needs::default());
    env.iter()
        .map(|(name, value)| sample.text(format!("{}={}", name.display(), value.display())))
        .collect()
}

#[test]
fn of_the_hosts_variables_only_the_path_the_locale_and_the_time_zone_pass() {
    let mut sample = Sample::new();
    for name in ["API_KEY", "HOME", "TMPDIR", "LANGS", "LCD", "TERM"] {
        sample.set_variable(name, "host");
    }
    assert_eq!(variables(&sample), ALWAYS);

    for name in ["PATH", "LANG", "LANGUAGE", "LC_ALL", "TZ"] {
        sample.set_variable(name, "host");
    }
    let expected = [
        "HOME=home",
        "LANG=host",
        "LANGUAGE=host",
        "LC_ALL=host",
        "PATH=host",
        "TERM=dumb",
        "TMPDIR=/tmp",
        "TZ=host",
    ];
    assert_eq!(variables(&sample), expected);
}

#[test]
fn a_host_without_a_path_gives_the_usual_one() {
    let mut sample = Sample::new();
    sample.machine.variables.clear();

    assert_eq!(variables(&sample)[2], "PATH=/usr/local/bin:/usr/bin:/bin");
}

#[test]
fn the_jvm_is_told_of_a_memory_limit() {
    let mut sample = Sample::new();
    sample.asked.memory_mib = Some(512);

    assert_eq!(variables(&sample)[1], "JAVA_TOOL_OPTIONS=-XX:MaxRAM=512m");
}

#[test]
fn the_owners_variables_win() {
    let mut sample = Sample::new();
    sample.asked.memory_mib = Some(512);
    let names = [
        "CI",
        "HOME",
        "JAVA_TOOL_OPTIONS",
        "LANG",
        "PATH",
        "TERM",
        "TMPDIR",
    ];
    for name in names {
        sample.asked.env.insert(name.into(), "own".into());
    }

    assert_eq!(variables(&sample), names.map(|name| format!("{name}=own")));
}

#[test]
fn a_variable_that_cannot_be_passed_on_is_refused() {
    for (name, value) in [("", "1"), ("A=B", "1"), ("A\0", "1"), ("A", "1\0")] {
        let error = check_variable(name.as_ref(), value.as_ref()).unwrap_err();
        let reason = "cannot be set: a name is not empty and has no '=', and nothing has a NUL";
        assert!(error.to_string().ends_with(reason), "{error}");
    }

    check_variable("A".as_ref(), "".as_ref()).unwrap();
    check_variable("a.b".as_ref(), "x=y".as_ref()).unwrap();
}
