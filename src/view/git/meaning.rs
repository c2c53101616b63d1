//! Says which settings lead git to further files.

use super::command_line::{Program, programs};
use super::syntax::Setting;

/// The keys whose value git runs. A `*` stands for any subsection or name.
const COMMAND_KEYS: [&str; 43] = [
    "alias.*",
    "browser.*.cmd",
    "browser.*.path",
    "core.alternaterefscommand",
    "core.askpass",
    "core.editor",
    "core.fsmonitor",
    "core.gitproxy",
    "core.pager",
    "core.sshcommand",
    "credential.*.helper",
    "credential.helper",
    "diff.*.command",
    "diff.*.textconv",
    "diff.external",
    "difftool.*.cmd",
    "difftool.*.path",
    "filter.*.clean",
    "filter.*.process",
    "filter.*.smudge",
    "gc.recentobjectshook",
    "gpg.*.defaultkeycommand",
    "gpg.*.program",
    "gpg.program",
    "guitool.*.cmd",
    "hook.*.command",
    "imap.tunnel",
    "interactive.difffilter",
    "man.*.cmd",
    "man.*.path",
    "merge.*.driver",
    "mergetool.*.cmd",
    "mergetool.*.path",
    "pager.*",
    "remote.*.receivepack",
    "remote.*.uploadpack",
    "sendemail.*cmd",
    "sendemail.*smtpserver",
    "sequence.editor",
    "submodule.*.update",
    "tar.*.command",
    "trailer.*.cmd",
    "trailer.*.command",
];

/// What a setting names, as it is written there.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Named {
    Include(Vec<u8>),
    Hooks(Vec<u8>),
    /// The folder whose hooks and config a new repository starts with.
    Template(Vec<u8>),
    Program(Program),
    /// A submodule's name, which is its path below `modules`.
    Submodule(Vec<u8>),
}

pub(super) fn named_by(setting: &Setting) -> Vec<Named> {
    let key = setting.key.as_slice();
    let value = setting.value.as_deref().unwrap_or_default();
    if value.is_empty() {
        return Vec::new();
    }

    // A condition such as the branch can come true later, so every include counts.
    if key == b"include.path" || fits(key, "includeif.*.path") {
        return vec![Named::Include(value.into())];
    }
    if key == b"core.hookspath" {
        return vec![Named::Hooks(value.into())];
    }
    if key == b"init.templatedir" {
        return vec![Named::Template(value.into())];
    }
    if let Some(name) = wildcard_part(key, "submodule.*.url") {
        return vec![Named::Submodule(name.into())];
    }
    if COMMAND_KEYS.iter().any(|pattern| fits(key, pattern)) {
        return programs(value).into_iter().map(Named::Program).collect();
    }
    Vec::new()
}

pub(super) fn fits(key: &[u8], pattern: &str) -> bool {
    key == pattern.as_bytes() || wildcard_part(key, pattern).is_some()
}

fn wildcard_part<'a>(key: &'a [u8], pattern: &str) -> Option<&'a [u8]> {
    // Most keys differ at once, and a hostile config has very many.
    if key.first() != pattern.as_bytes().first() {
        return None;
    }

    let (start, end) = pattern.split_once('*')?;
    key.strip_prefix(start.as_bytes())?
        .strip_suffix(end.as_bytes())
}
