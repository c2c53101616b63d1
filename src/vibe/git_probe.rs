//! The read-only git commands with which Vibe learns about a project.
//!
//! They differ between releases and hold a random mark, so no hash can name them. They are matched
//! word by word against what is known to change nothing.

use super::words;

const GIT: &str = "git -c core.fsmonitor= --no-optional-locks ";
/// Git's config can have `log` run a program that checks signatures.
const NO_SIGNATURES: &str = "-c log.showSignature=false -c format.pretty=medium ";
/// It can also have a missing object fetched, by a command that it names. This list of protocols
/// has none that exists, and wins over every config.
const NO_FETCHING: &str = "GIT_ALLOW_PROTOCOL=none ";
const MAX_ARGUMENTS: usize = 16;

/// Each of these changes only what is listed, or how.
const HARMLESS_OPTIONS: [&str; 7] = [
    "--show-current",
    "-r",
    "--oneline",
    "--decorate",
    "--no-decorate",
    "--no-show-signature",
    "--format=%(refname)",
];

/// Between these stand hex digits. The command prints a mark, and the last query's exit code.
const MARK_START: &str = r"printf '\nvibe-git-";
const MARK_END: &str = r#" %s\n' "$?""#;

/// Whether the line is one query, or several that are joined with marks between them.
pub(super) fn is_git_probe(line: &str) -> bool {
    line.split("; ").all(|part| is_query(part) || is_mark(part))
}

/// The same probe, but one that runs no program which the model has named in git's config.
pub(super) fn disarmed(probe: &str) -> String {
    probe.replace(GIT, &format!("{NO_FETCHING}{GIT}{NO_SIGNATURES}"))
}

fn is_query(command: &str) -> bool {
    let Some(rest) = command.strip_prefix(GIT) else {
        return false;
    };
    let Some(words) = words::split(rest, MAX_ARGUMENTS) else {
        return false;
    };
    let Some((subcommand, arguments)) = words.split_first() else {
        return false;
    };

    match subcommand.as_str() {
        // Given a name, `branch` would create a branch.
        "branch" | "log" => arguments.iter().all(|word| is_harmless_option(word)),
        "for-each-ref" => arguments
            .iter()
            .all(|word| is_harmless_option(word) || word.starts_with("refs/")),
        _ => false,
    }
}

fn is_harmless_option(word: &str) -> bool {
    // As in `log -5`.
    let is_count = word
        .strip_prefix('-')
        .is_some_and(|digits| digits.parse::<u32>().is_ok());

    is_count || HARMLESS_OPTIONS.contains(&word)
}

fn is_mark(command: &str) -> bool {
    let Some(rest) = command.strip_prefix(MARK_START) else {
        return false;
    };
    let Some(digits) = rest.strip_suffix(MARK_END) else {
        return false;
    };
    digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git(rest: &str) -> String {
        format!("git -c core.fsmonitor= --no-optional-locks {rest}")
    }

    #[test]
    fn read_only_queries_are_a_probe_alone_and_joined_by_marks() {
        let queries = [
            git("branch --show-current"),
            git("branch -r"),
            git("log --oneline -5 --decorate --no-decorate --no-show-signature"),
            git("for-each-ref '--format=%(refname)' refs/remotes/origin"),
        ];
        for query in &queries {
            assert!(is_git_probe(query), "{query}");
        }

        let joined = queries.join(r#"; printf '\nvibe-git-0f %s\n' "$?"; "#);
        assert!(is_git_probe(&joined));
    }

    #[test]
    fn a_line_that_could_do_more_is_no_probe() {
        for rest in [
            "push",
            "branch -D main",
            "branch 5",
            "branch refs/x",
            "log --output=f",
            "log $(rm x)",
            "for-each-ref --shell",
            "branch -r; rm x",
            "branch -r && rm x",
            r#"branch -r; printf '\nvibe-git-'$(rm x)' %s\n' "$?""#,
            r#"branch -r; printf '\nvibe-git-0f %s\n' "$?" >file"#,
        ] {
            assert!(!is_git_probe(&git(rest)), "{rest}");
        }

        assert!(!is_git_probe("git branch -r"));
        assert!(!is_git_probe(""));
    }
}
