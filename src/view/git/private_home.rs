//! Words git's files for commands' home, from the user's own.

use super::owner;
use super::reader::Reader;
use super::syntax::Setting;
use super::user_settings::UserSetting;
use crate::view::disk;
use crate::view::machine::Machine;
use crate::view::mounts::MountTable;
use std::path::PathBuf;

/// The keys that are known to hold no credential.
const HARMLESS_KEYS: [&str; 7] = [
    "core.autocrlf",
    "core.eol",
    "core.safecrlf",
    "init.defaultbranch",
    "safe.directory",
    "user.email",
    "user.name",
];
/// Without these, a commit would store the whole of a file that Git LFS tracks.
const LFS_SECTION: &str = "filter.lfs";

/// A config with the user's harmless settings, and none of their credentials.
pub(in crate::view) fn config_for_commands(settings: &[UserSetting], ignore_file: &str) -> String {
    let mut config = format!("[core]\n\texcludesFile = ~/{ignore_file}\n");
    // A new branch tracks nothing, since that would be written to the repository's frozen config.
    config += "[branch]\n\tautoSetupMerge = false\n";

    // All are kept, in their order, since `safe.directory` may have many values.
    config.extend(settings.iter().filter_map(|found| word(&found.setting)));
    config
}

/// The setting as lines of a config, if it is harmless.
fn word(setting: &Setting) -> Option<String> {
    let key = str::from_utf8(&setting.key).ok()?;
    let (section, name) = key.rsplit_once('.')?;
    let header = match section {
        LFS_SECTION => "filter \"lfs\"",
        _ if HARMLESS_KEYS.contains(&key) => section,
        _ => return None,
    };

    Some(match &setting.value {
        Some(value) => format!("[{header}]\n\t{name} = {}\n", quote(value)),
        None => format!("[{header}]\n\t{name}\n"),
    })
}

/// The filter of Git LFS as variables, for a home whose config is not ours to renew.
pub(in crate::view) fn lfs_variables(settings: &[UserSetting]) -> Vec<(String, String)> {
    let mut variables = Vec::new();
    let mut count = 0;
    for UserSetting { setting, .. } in settings {
        let key = String::from_utf8_lossy(&setting.key);
        if key
            .rsplit_once('.')
            .is_some_and(|(section, _)| section == LFS_SECTION)
        {
            let value = String::from_utf8_lossy(setting.value.as_deref().unwrap_or(b"true"));
            variables.push((format!("GIT_CONFIG_KEY_{count}"), key.into()));
            variables.push((format!("GIT_CONFIG_VALUE_{count}"), value.into()));
            count += 1;
        }
    }

    if count > 0 {
        variables.push(("GIT_CONFIG_COUNT".into(), count.to_string()));
    }
    variables
}

pub(super) fn quote(value: &[u8]) -> String {
    let escaped = String::from_utf8_lossy(value)
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");
    format!("\"{escaped}\"")
}

/// The patterns that the user ignores in every repository.
pub(in crate::view) fn ignores_for_commands(
    settings: &[UserSetting],
    machine: &Machine,
    mounts: &MountTable,
) -> String {
    let Some(file) = ignore_file(settings, machine, mounts) else {
        return String::new();
    };

    let mut patterns = String::new();
    for line in disk::first_lines(&file) {
        patterns += &String::from_utf8_lossy(&line);
        patterns += "\n";
    }
    patterns
}

/// Commands get to read this file, so they must have had no say in which file it is.
fn ignore_file(
    settings: &[UserSetting],
    machine: &Machine,
    mounts: &MountTable,
) -> Option<PathBuf> {
    let mut file = owner::user_folder(machine).join("ignore");

    let names_the_file = |found: &UserSetting| found.setting.key == b"core.excludesfile";
    if let Some(last) = settings.iter().rposition(names_the_file) {
        // Any config that came before may have included the one that names it.
        let mut configs: Vec<_> = settings[..=last].iter().map(|it| &it.config).collect();
        configs.dedup();
        for config in configs {
            if mounts.may_be_planted(config) {
                return None;
            }
        }

        let written = settings[last].setting.value.as_ref()?;
        let expanded = owner::expand(written, machine, &mut Reader::new()).ok()?;
        file = machine.home.join(expanded);
    }

    let real_file = disk::resolve(&file).ok()?.end;
    (!mounts.may_have_planted_link(&file)).then_some(real_file)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::git::SettingsQuery;
    use crate::view::options::Isolation;
    use crate::view::sample::{NOTHING, Sample};
    use std::process::Command;

    const FIXED: &str = "[core]\n\texcludesFile = ~/i\n[branch]\n\tautoSetupMerge = false\n";

    fn settings(sample: &Sample, warnings: &mut Vec<String>) -> Vec<UserSetting> {
        let mounts = sample.mounts(Isolation::Full, &[]);
        SettingsQuery::start(&sample.asked, &sample.machine, &mounts).finish(warnings)
    }

    /// What is copied of the user's, and the warnings.
    fn copied(sample: &Sample) -> (String, Vec<String>) {
        let mut warnings = Vec::new();
        let config = config_for_commands(&settings(sample, &mut warnings), "i");
        (config.strip_prefix(FIXED).unwrap().into(), warnings)
    }

    fn ignores(sample: &Sample) -> String {
        let mounts = sample.mounts(Isolation::Full, &[]);
        ignores_for_commands(&settings(sample, &mut Vec::new()), &sample.machine, &mounts)
    }

    fn sample_with_git() -> Sample {
        let mut sample = Sample::new();
        sample.set_variable("PATH", "/usr/bin:/bin");
        let mut init = Command::new("git");
        init.args(["init", "-q"]).arg(sample.path("ws"));
        assert!(init.status().unwrap().success());
        sample
    }

    #[test]
    fn only_harmless_settings_are_copied_and_git_is_not_needed_without_includes() {
        let sample = Sample::new();
        assert_eq!(copied(&sample).0, "");

        let first = "[user]\nname = Old\nsigningKey = secret\n[safe]\ndirectory = /a\ndirectory =";
        sample.file("home/.config/git/config", first);
        let second = "[user]\nname = Ada \\\"L\\\"\\n[a]\n[credential]\nhelper = store\n\
                      [filter \"lfs\"]\nrequired\n[filter \"lfs.x\"]\nclean = secret";
        sample.file("home/.gitconfig", second);

        let (config, warnings) = copied(&sample);
        let expected = "[user]\n\tname = \"Old\"\n\
                        [safe]\n\tdirectory = \"/a\"\n[safe]\n\tdirectory = \"\"\n\
                        [user]\n\tname = \"Ada \\\"L\\\"\\n[a]\"\n\
                        [filter \"lfs\"]\n\trequired\n";
        assert_eq!(config, expected);
        assert_eq!(warnings, NOTHING);
    }

    #[test]
    fn includes_count_as_they_do_in_the_workspace_and_its_own_settings_do_not() {
        let mut sample = sample_with_git();
        sample.asked.workspace = sample.link("alias", "ws");
        sample.file("home/.config/git/config", "[core]\neol = lf");
        let config = "[includeIf \"gitdir:alias/\"]\npath = here\n\
                      [includeIf \"gitdir:other/\"]\npath = elsewhere";
        sample.file("home/.gitconfig", config);
        sample.file("home/here", "[user]\nname = Here");
        sample.file("home/elsewhere", "[user]\nname = Elsewhere");
        sample.file("ws/.git/config", "[user]\nname = Local");

        let expected = "[core]\n\teol = \"lf\"\n[user]\n\tname = \"Here\"\n";
        assert_eq!(copied(&sample), (expected.into(), Vec::new()));
    }

    #[test]
    fn a_git_that_fails_is_warned_of_and_leaves_what_is_not_included() {
        let sample = sample_with_git();
        sample.file("home/.gitconfig", "[core]\neol = lf\n[include]\npath = a");
        sample.file("ws/.git/config", "[");

        let (config, warnings) = copied(&sample);
        assert_eq!(config, "[core]\n\teol = \"lf\"\n");
        assert!(warnings[0].ends_with("it fails, or git is older than 2.26"));
    }

    #[test]
    fn the_users_ignores_come_from_the_named_file_or_else_the_usual_one() {
        let mut sample = Sample::new();
        assert_eq!(ignores(&sample), "");

        sample.file("home/.config/git/ignore", "a\nb");
        assert_eq!(ignores(&sample), "a\nb\n");

        sample.file("xdg/git/ignore", "x");
        sample.set_variable("XDG_CONFIG_HOME", sample.path("xdg"));
        assert_eq!(ignores(&sample), "x\n");

        sample.file("home/named", "c\n");
        sample.file("home/.gitconfig", "[core]\nexcludesFile = ~/named");
        assert_eq!(ignores(&sample), "c\n");
    }

    #[test]
    fn no_file_that_a_command_could_have_chosen_is_copied_as_ignores() {
        let sample = Sample::new();
        let secret = sample.file("home/secret", "key");
        sample.link("home/.config/git/ignore", sample.file("ws/ignore", "a"));
        assert_eq!(ignores(&sample), "a\n");

        std::fs::remove_file(sample.path("ws/ignore")).unwrap();
        sample.link("ws/ignore", secret);
        assert_eq!(ignores(&sample), "");

        let config = sample.file("ws/config", "[core]\nexcludesFile = ~/secret");
        sample.link("home/.gitconfig", config);
        assert_eq!(ignores(&sample), "");
    }

    #[test]
    fn an_include_may_name_the_ignores_unless_commands_could_have_chosen_it() {
        let sample = sample_with_git();
        sample.file("home/named", "c\n");
        sample.file("home/inner", "[core]\nexcludesFile = ~/named");
        sample.file("home/.gitconfig", "[include]\npath = inner");
        assert_eq!(ignores(&sample), "c\n");

        sample.file("ws/outer", "[include]\npath = ~/inner");
        sample.file("home/.gitconfig", "[include]\npath = ../ws/outer");
        assert_eq!(ignores(&sample), "");
    }
}
