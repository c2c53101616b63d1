//! Learns the user's global settings as they apply in the workspace.
//!
//! Only git knows every condition of an include, so it is asked if a config has one. That costs a
//! process, which runs while the rest of the view is decided.

use super::owner;
use super::reader::{Reader, as_path};
use super::syntax::Setting;
use crate::inquiry::Inquiry;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use crate::view::options::Options;
use crate::view::owners_programs::{self, ANSWER_TIMEOUT, MAX_ANSWER_BYTES};
use std::io;
use std::path::{self, Path, PathBuf};
use std::process::Command;

/// The sections that hold what is copied, and the includes.
const SECTIONS: &str = r"^(user|safe|filter|init|core|include|includeif)\.";
/// These choose the configs that git reads, and the repositories that it trusts.
const VARIABLES: [&str; 5] = [
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
    "GIT_CONFIG_SYSTEM",
    "SUDO_UID",
    "XDG_CONFIG_HOME",
];

/// A setting, and the file that gave it.
pub(in crate::view) struct UserSetting {
    pub(super) setting: Setting,
    pub(super) config: PathBuf,
}

pub(in crate::view) struct SettingsQuery {
    /// What the user's configs say themselves, without what they include.
    direct: Vec<UserSetting>,
    /// `None` if there is nothing to ask.
    inquiry: Option<io::Result<Inquiry>>,
}

impl SettingsQuery {
    /// `mounts` must have all that commands can write.
    pub(in crate::view) fn start(asked: &Options, machine: &Machine, mounts: &MountTable) -> Self {
        let direct = read_directly(machine);
        let has_includes = direct.iter().any(|found| is_include(&found.setting));

        Self {
            direct,
            inquiry: has_includes.then(|| ask_git(asked, machine, mounts)),
        }
    }

    /// The settings, in the order in which git reads them.
    pub(in crate::view) fn finish(self, warnings: &mut Vec<String>) -> Vec<UserSetting> {
        let Some(inquiry) = self.inquiry else {
            return self.direct;
        };

        inquiry.and_then(read_answer).unwrap_or_else(|error| {
            warnings.push(format!(
                "commands' git lacks what your git config includes, because \
                 `git config --list` cannot be asked in the workspace: {error}"
            ));
            self.direct
        })
    }
}

/// A config that cannot be read gives none.
fn read_directly(machine: &Machine) -> Vec<UserSetting> {
    let mut reader = Reader::new();
    let mut settings = Vec::new();
    for path in owner::user_configs(machine) {
        let config = reader.config(&path).unwrap_or_default();
        for setting in &config.settings {
            settings.push(UserSetting {
                setting: setting.clone(),
                config: path.clone(),
            });
        }
    }
    settings
}

fn is_include(setting: &Setting) -> bool {
    setting.key == b"include.path" || setting.key.starts_with(b"includeif.")
}

/// The owner's git, which reads the owner's configs.
pub(super) fn owners_git(machine: &Machine, mounts: &MountTable) -> Option<Command> {
    let mut git = owners_programs::command("git", machine, mounts)?;
    for name in VARIABLES {
        git.envs(machine.variable(name).map(|value| (name, value)));
    }
    Some(git)
}

fn ask_git(asked: &Options, machine: &Machine, mounts: &MountTable) -> io::Result<Inquiry> {
    let Some(mut git) = owners_git(machine, mounts) else {
        let cause = "there is no git on the path that is out of commands' reach";
        return Err(io::Error::other(cause));
    };

    git.env("PWD", workspace_as_typed(asked, machine, mounts)?);

    // With `--global`, git would read only one of the user's two configs.
    git.arg("-C").arg(mounts.workspace());
    git.args(["config", "--null", "--show-scope", "--show-origin"]);
    git.args(["--get-regexp", SECTIONS]);
    Inquiry::start(git)
}

/// An include's condition may name the workspace by a path with links.
fn workspace_as_typed(
    asked: &Options,
    machine: &Machine,
    mounts: &MountTable,
) -> io::Result<PathBuf> {
    let current = Path::new(machine.variable("PWD").unwrap_or_default());
    let typed = current.join(&asked.workspace);

    let is_right = typed.canonicalize().ok().as_deref() == Some(mounts.workspace());
    path::absolute(if is_right { &typed } else { &asked.workspace })
}

fn read_answer(inquiry: Inquiry) -> io::Result<Vec<UserSetting>> {
    let settings = parse_answer(&inquiry.answer(ANSWER_TIMEOUT, MAX_ANSWER_BYTES)?);

    // A git that succeeds lists at least the include.
    if settings.is_empty() {
        return Err(io::Error::other("it fails, or git is older than 2.26"));
    }
    Ok(settings)
}

/// Each setting is three fields that end in a NUL: its scope, its origin, and its key with any
/// value on a new line.
fn parse_answer(answer: &[u8]) -> Vec<UserSetting> {
    let fields: Vec<&[u8]> = answer.split(|&byte| byte == 0).collect();

    let mut settings = Vec::new();
    for entry in fields.chunks(3) {
        // The repository's own settings may be a command's.
        if let [b"global", origin, key_and_value] = entry
            && let Some(config) = origin.strip_prefix(b"file:")
        {
            let mut parts = key_and_value.splitn(2, |&byte| byte == b'\n');
            let setting = Setting {
                key: parts.next().unwrap_or_default().into(),
                value: parts.next().map(Vec::from),
            };
            settings.push(UserSetting {
                setting,
                config: as_path(config).into(),
            });
        }
    }
    settings
}
