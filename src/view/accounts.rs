//! The user's account as commands know it: in their variables, `/etc/passwd` and `/etc/group`.
//!
//! A directory service cannot be reached from the sandbox, and the home there may not be the
//! account's. Programs such as Java and ssh ask the account and not `HOME`.

use super::disk;
use super::environment::Variables;
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::Isolation;
use super::owners_programs::{self, ANSWER_TIMEOUT, MAX_ANSWER_BYTES};
use crate::inquiry::Inquiry;
use crate::plan::PlannedFile;
use crate::shell::is_executable;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// A longer file is shown as it is.
const MAX_FILE_BYTES: usize = 4 << 20;
const PLAIN_SHELL: &str = "/bin/sh";
/// What a service's account has for a shell.
const NO_SHELLS: [&str; 2] = ["nologin", "false"];

/// The places of the fields in a line. Both files have the first two.
const NAME: usize = 0;
const ID: usize = 2;
const FULL_NAME: usize = 4;
const HOME: usize = 5;
const SHELL: usize = 6;

/// One line of either file.
#[derive(Default)]
struct Entry(Vec<String>);

impl Entry {
    fn with_id(id: u32, text: &str) -> Option<Self> {
        let id = id.to_string();
        let line = text.lines().find(|line| field(line, ID) == id)?;
        Some(Self(line.split(':').map(String::from).collect()))
    }

    fn field(&self, place: usize) -> &str {
        self.0.get(place).map_or("", String::as_str)
    }
}

fn field(line: &str, place: usize) -> &str {
    line.split(':').nth(place).unwrap_or_default()
}

/// The search for one id, in a file and else in the system's other sources.
struct Lookup {
    id: u32,
    file: PathBuf,
    /// `None` if the file cannot be read whole.
    text: Option<String>,
    listed: Option<Entry>,
    inquiry: Option<Inquiry>,
}

impl Lookup {
    /// `getent` keeps the system's modules, and their waits, out of this process.
    fn start(database: &str, id: u32, machine: &Machine, mounts: &MountTable) -> Self {
        let file = machine.system_path("/etc").join(database);
        let bytes = disk::read_whole(&file, MAX_FILE_BYTES).ok();
        let text = bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let listed = text.as_ref().and_then(|text| Entry::with_id(id, text));

        let mut inquiry = None;
        if listed.is_none()
            && let Some(mut getent) = owners_programs::command("getent", machine, mounts)
        {
            getent.arg(database).arg(id.to_string());
            inquiry = Inquiry::start(getent).ok();
        }
        Self {
            id,
            file,
            text,
            listed,
            inquiry,
        }
    }

    fn answer(&mut self) -> Option<Entry> {
        let answer = self
            .inquiry
            .take()?
            .answer(ANSWER_TIMEOUT, MAX_ANSWER_BYTES);
        Entry::with_id(self.id, &String::from_utf8_lossy(&answer.ok()?))
    }

    /// The file with `line` at its top, where it wins, and without the line that it renews.
    fn with_line(&self, line: &str, mounts: &MountTable) -> Option<PlannedFile> {
        if mounts.is_writable(&self.file) {
            return None;
        }

        let mut text = format!("{line}\n");
        for old in self.text.as_ref()?.lines() {
            if field(old, NAME) != field(line, NAME) || field(old, ID) != field(line, ID) {
                text += old;
                text += "\n";
            }
        }
        Some(PlannedFile {
            path: self.file.clone(),
            text,
        })
    }
}

/// The home that the system has for this user, whatever `HOME` says.
#[cfg(feature = "cli")]
pub(super) fn home_of_account(machine: &Machine, mounts: &MountTable) -> Option<PathBuf> {
    let mut user = Lookup::start("passwd", machine.uid, machine, mounts);
    let known = user.listed.take().or_else(|| user.answer())?;

    // A service's account may have `/`, below which all else lies.
    let home = Path::new(known.field(HOME));
    (home.is_absolute() && home.parent().is_some()).then(|| home.into())
}

pub(super) struct AccountQuery {
    user: Lookup,
    /// Only full isolation has a use for it.
    group: Option<Lookup>,
}

impl AccountQuery {
    /// `mounts` must have all that commands can write.
    pub(super) fn start(machine: &Machine, mounts: &MountTable) -> Self {
        let is_full = mounts.tier() == Isolation::Full;
        Self {
            user: Lookup::start("passwd", machine.uid, machine, mounts),
            group: is_full.then(|| Lookup::start("group", machine.gid, machine, mounts)),
        }
    }

    /// Adds the account's variables that `env` lacks. Returns the files that commands are to see in
    /// place of the system's.
    pub(super) fn finish(
        mut self,
        machine: &Machine,
        mounts: &MountTable,
        env: &mut Variables,
    ) -> Vec<PlannedFile> {
        let is_listed = self.user.listed.is_some();
        let known = self.user.listed.take().or_else(|| self.user.answer());
        let user = known.unwrap_or_default();
        let name = user_name(&user, machine);

        for variable in ["USER", "LOGNAME"] {
            env.entry(variable.into()).or_insert(name.clone().into());
        }
        let shell = usable_shell(&user, machine, mounts);
        env.entry("SHELL".into()).or_insert(shell.into());

        let Some(mut group) = self.group else {
            return Vec::new();
        };
        let mut files = Vec::new();

        // A home that cannot be a field is left as the account has it.
        let home = env.get(OsStr::new("HOME")).and_then(|home| as_field(home));
        let home = home.unwrap_or(user.field(HOME));
        if !is_listed || home != user.field(HOME) {
            let Machine { uid, gid, .. } = machine;
            let full_name = user.field(FULL_NAME);
            let shell = user.0.get(SHELL).map_or(PLAIN_SHELL, String::as_str);
            let line = format!("{name}:x:{uid}:{gid}:{full_name}:{home}:{shell}");
            files.extend(self.user.with_line(&line, mounts));
        }

        // Its other members are none of commands' business.
        if group.listed.is_none() {
            let known = group.answer();
            let name = known.as_ref().map_or(&*name, |known| known.field(NAME));
            files.extend(group.with_line(&format!("{name}:x:{}:", machine.gid), mounts));
        }
        files
    }
}

/// A container's user may have no account at all, and ssh does not run for such a one.
fn user_name(user: &Entry, machine: &Machine) -> String {
    let claimed = machine.variable("USER").and_then(as_field);
    let mut names = [user.field(NAME)].into_iter().chain(claimed);

    match names.find(|name| !name.is_empty()) {
        Some(name) => name.into(),
        None => format!("user{}", machine.uid),
    }
}

fn as_field(text: &OsStr) -> Option<&str> {
    text.to_str().filter(|text| !text.contains([':', '\n']))
}

/// The owner's shell, if commands can run it.
fn usable_shell(user: &Entry, machine: &Machine, mounts: &MountTable) -> PathBuf {
    let chosen = machine.variable("SHELL").map(Path::new);

    for shell in chosen.into_iter().chain([Path::new(user.field(SHELL))]) {
        let is_none = NO_SHELLS.iter().any(|name| shell.ends_with(name));
        if !is_none && is_executable(shell) && mounts.can_reach(shell) {
            return shell.into();
        }
    }
    PLAIN_SHELL.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Mount;
    use crate::view::sample::{NOTHING, Sample};

    /// The variables and the texts of the files, where commands' home is `home`.
    fn account(sample: &Sample, tier: Isolation, home: &str) -> (Variables, Vec<String>) {
        let mounts = sample.mounts(tier, &[("usr", Mount::Read)]);
        let mut env = Variables::from([("HOME".into(), home.into())]);

        let query = AccountQuery::start(&sample.machine, &mounts);
        let files = query.finish(&sample.machine, &mounts, &mut env);
        (env, files.into_iter().map(|file| file.text).collect())
    }

    #[test]
    fn a_listed_user_needs_a_file_only_for_another_home() {
        let sample = Sample::new();
        sample.file("etc/passwd", "a:x:1:1::/:\nme:x:54321:54322:Me:/h:/bin/ksh");
        sample.file("etc/group", "us:x:54322:\n");

        let (env, files) = account(&sample, Isolation::Full, "/h");
        assert_eq!(env[OsStr::new("USER")], "me");
        assert_eq!(env[OsStr::new("LOGNAME")], "me");
        assert_eq!(files, NOTHING);

        let renewed = "me:x:54321:54322:Me:/new:/bin/ksh\na:x:1:1::/:\n";
        assert_eq!(account(&sample, Isolation::Full, "/new").1, [renewed]);
        assert_eq!(account(&sample, Isolation::Full, "/a\nb:").1, NOTHING);
        assert_eq!(account(&sample, Isolation::Landlock, "/new").1, NOTHING);
    }

    #[test]
    fn a_user_whom_nobody_knows_gets_a_name() {
        let mut sample = Sample::new();
        sample.file("etc/passwd", "");
        sample.file("etc/group", "");

        sample.set_variable("USER", "a:b");
        let files = [
            "user54321:x:54321:54322::/h:/bin/sh\n",
            "user54321:x:54322:\n",
        ];
        assert_eq!(account(&sample, Isolation::Full, "/h").1, files);

        sample.set_variable("USER", "me");
        assert_eq!(
            account(&sample, Isolation::Full, "/h").1[1],
            "me:x:54322:\n"
        );
    }

    #[test]
    fn the_shell_is_one_that_commands_can_run() {
        let mut sample = Sample::new();
        for (owners, given) in [
            ("usr/bin/zsh", "usr/bin/zsh"),
            ("usr/sbin/nologin", "/bin/sh"),
            ("home/zsh", "/bin/sh"),
        ] {
            sample.set_variable("SHELL", sample.program(owners));
            let (env, _) = account(&sample, Isolation::Full, "/h");
            assert_eq!(sample.text(env[OsStr::new("SHELL")].display()), given);
        }
    }
}
