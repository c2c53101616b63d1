//! The agents' state folders outlive an upgrade: they hold logins and conversations.
//!
//! `fixtures/state-v1` is what the first release made. `folders.json` has the names that it gave
//! for some fixed paths, `codex-home.txt` lists its Codex home for a user's home with
//! `USERS_FILES`, and `environments.toml` is the one file in there.

use super::mock::run_codex;
use crate::common::{Place, fixture, python, stderr};
use serde::Deserialize;
use serde_json::json;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Where the folders are, in a `Place`, unless `XDG_STATE_HOME` is set.
const STATE: &str = "home/.local/state/agent-socket";

const USERS_FILES: [&str; 6] = [
    "auth.json",
    "config.toml",
    "environments.toml",
    "skills/SKILL.md",
    "state_5.sqlite",
    "state_5.sqlite-wal",
];

fn stored(name: &str) -> String {
    fs::read_to_string(fixture("state-v1").join(name)).unwrap()
}

/// The name that the first release gives: the label, and the FNV-1a hash of a path.
///
/// Tests run side by side and cannot share a fixed path. So the stored names check this function,
/// and this function checks the command.
fn released_name(label: &str, subject: &Path) -> String {
    const OFFSET_BASIS: u64 = 0xCBF2_9CE4_8422_2325;
    const PRIME: u64 = 0x100_0000_01B3;

    let mut hash = OFFSET_BASIS;
    for &byte in subject.as_os_str().as_bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(PRIME);
    }
    format!("{label}-{hash:016x}")
}

/// A line for each entry, in order. A link's line gives its target too.
fn listing(folder: &Path) -> String {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        match fs::read_link(entry.path()) {
            Ok(target) => lines.push(format!("{name} -> {}\n", target.display())),
            Err(_) => lines.push(format!("{name}\n")),
        }
    }

    lines.sort();
    lines.concat()
}

/// A user's own Codex home, and what the first release makes for it.
struct CodexHomes {
    place: Place,
    ours: PathBuf,
    released_listing: String,
}

impl CodexHomes {
    fn new() -> Self {
        let place = Place::new();
        for name in USERS_FILES {
            place.write(&format!("home/.codex/{name}"), "the user's");
        }

        let users = place.path("home/.codex").canonicalize().unwrap();
        let ours = place.path(STATE).join(released_name("codex", &users));
        let released_listing =
            stored("codex-home.txt").replace("$CODEX_HOME", users.to_str().unwrap());
        Self {
            place,
            ours,
            released_listing,
        }
    }

    fn lay_out_as_released(&self) {
        fs::create_dir_all(&self.ours).unwrap();
        for line in self.released_listing.lines() {
            match line.split_once(" -> ") {
                Some((name, target)) => symlink(target, self.ours.join(name)).unwrap(),
                None => fs::write(self.ours.join(line), stored(line)).unwrap(),
            }
        }
    }

    #[track_caller]
    fn assert_codex_runs_in_ours(&self) {
        let output = run_codex(&self.place, &[]);
        assert!(output.status.success(), "{}", stderr(&output));
        assert_eq!(Path::new(&self.place.read("codex-home")), self.ours);
    }

    #[track_caller]
    fn assert_ours_is_as_released(&self) {
        assert_eq!(listing(&self.ours), self.released_listing);

        let environments = fs::read_to_string(self.ours.join("environments.toml")).unwrap();
        assert_eq!(environments, stored("environments.toml"));
    }
}

/// Runs an ACP agent called `agent`, which copies `login` in its home to `seen`.
#[track_caller]
fn run_agent_that_reads_its_login(place: &Place) {
    let agent = place.script("agent", r#"cp "$HOME/login" "$HOME/seen"; exec "$@""#);
    let config = place.config(json!({}));

    let mut command = place.command(&["acp", "--config", &config, "-p", "end_turn", "--"]);
    command.arg(agent).arg(python());
    let output = command.arg(fixture("bad_agent.py")).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
}

/// Stores a login below `state` as the first release does, and checks that the agent has it.
#[track_caller]
fn assert_a_stored_login_is_found(place: &Place, state: &str) {
    let name = released_name("acp-agent", &place.workspace().canonicalize().unwrap());
    place.write(&format!("{state}/{name}/login"), "token");

    run_agent_that_reads_its_login(place);

    assert_eq!(listing(&place.path(state)), format!("{name}\nruns\n"));
    assert_eq!(place.read(&format!("{state}/{name}/seen")), "token");
    assert_eq!(place.read(&format!("{state}/{name}/login")), "token");
}

#[test]
fn these_tests_name_folders_as_the_first_release_did() {
    #[derive(Deserialize)]
    struct Folder {
        label: String,
        subject: PathBuf,
        name: String,
    }

    let folders: [Folder; 3] = serde_json::from_str(&stored("folders.json")).unwrap();
    for folder in folders {
        assert_eq!(released_name(&folder.label, &folder.subject), folder.name);
    }
}

#[test]
fn a_new_codex_home_is_private_and_laid_out_as_released() {
    let homes = CodexHomes::new();

    homes.assert_codex_runs_in_ours();

    homes.assert_ours_is_as_released();
    let mode = homes.ours.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn a_released_codex_home_is_found_and_kept() {
    let homes = CodexHomes::new();
    homes.lay_out_as_released();
    homes.place.write("home/.codex/sessions/old.jsonl", "said");
    // Codex also makes folders of its own in the home that it is given.
    let own_folder = homes.ours.join("log");
    fs::create_dir(&own_folder).unwrap();
    fs::write(own_folder.join("codex.log"), "logged").unwrap();

    homes.assert_codex_runs_in_ours();

    let read = |name| fs::read_to_string(homes.ours.join(name)).unwrap();
    assert_eq!(read("sessions/old.jsonl"), "said");
    assert_eq!(read("log/codex.log"), "logged");
    for name in USERS_FILES {
        let text = homes.place.read(&format!("home/.codex/{name}"));
        assert_eq!(text, "the user's", "{name}");
    }

    fs::remove_dir_all(own_folder).unwrap();
    homes.assert_ours_is_as_released();
}

#[test]
fn a_released_acp_home_is_found_and_kept() {
    assert_a_stored_login_is_found(&Place::new(), STATE);
}

#[test]
fn a_released_acp_home_is_found_below_xdg_state_home() {
    let mut place = Place::new();
    let state_home = place.path("state").display().to_string();
    place.env = vec![("XDG_STATE_HOME", state_home)];

    assert_a_stored_login_is_found(&place, "state/agent-socket");
}
