//! The owner's rules: the first that matches decides.

use crate::action::{Action, ActionKind, Decision};
use serde_json::{Value, json};
use std::path::Path;

#[derive(Default)]
pub(crate) struct Rules(pub(crate) Vec<(ActionKind, String, Decision)>);

impl Rules {
    pub(crate) fn decide(&self, action: &Action, workspace: Option<&Path>) -> Decision {
        let target = action.target.as_str();
        let first = |matches: &dyn Fn(&str) -> bool| {
            self.0
                .iter()
                .find(|(on, pattern, _)| *on == action.kind && matches(pattern))
        };
        let decision = |rule: Option<&(_, _, Decision)>| {
            rule.map_or_else(Decision::allow, |rule| rule.2.clone())
        };
        match action.kind {
            _ if self.0.is_empty() => Decision::allow(),
            ActionKind::Housekeeping => Decision::allow(),
            ActionKind::Tool => decision(first(&|pattern| glob(pattern, target))),
            ActionKind::Unknown => {
                let rules = self.0.iter().filter(|(on, ..)| *on != ActionKind::Tool);
                rules
                    .map(|rule| rule.2.clone())
                    .fold(Decision::allow(), Decision::or_stricter)
            }
            ActionKind::Read | ActionKind::Write => {
                let relative = workspace
                    .and_then(|workspace| Path::new(target).strip_prefix(workspace).ok()?.to_str());
                let name = target.rsplit('/').next();
                decision(first(&|pattern| match pattern.strip_prefix("./") {
                    Some(pattern) => relative.is_some_and(|path| glob(pattern, path)),
                    None => [Some(target), relative, name]
                        .into_iter()
                        .flatten()
                        .any(|path| glob(pattern, path)),
                }))
            }
            // The line and each command in it must pass, unless a rule spells the whole line out.
            ActionKind::Shell => match first(&|pattern| glob(pattern, target.trim())) {
                Some((_, pattern, decision)) if pattern == target.trim() => decision.clone(),
                whole => {
                    let mut strictest = decision(whole);
                    let mut judge = |command: &str| {
                        strictest = strictest
                            .clone()
                            .or_stricter(decision(first(&|pattern| glob(pattern, command))))
                    };
                    // An apostrophe in a here-document is no quote, and must not hide what follows it.
                    if !commands(target, true, &mut judge) || target.contains("<<") {
                        commands(target, false, &mut judge);
                    }
                    strictest
                }
            },
        }
    }

    pub(super) fn describe(&self) -> Value {
        self.0
            .iter()
            .map(|(on, pattern, then)| json!({"on": on, "match": pattern, "then": then.verdict}))
            .collect()
    }
}

/// `*` is any run of characters, slashes and newlines too, and `?` is any one.
pub(crate) fn glob(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut last_star = None;
    loop {
        match (pattern.next(), text.clone().next()) {
            (Some('*'), _) if pattern.as_str().is_empty() => return true,
            (Some('*'), _) => last_star = Some((pattern.clone(), text.clone())),
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == found || wanted == '?' => drop(text.next()),
            _ => {
                let Some((after_star, from)) = &mut last_star else {
                    return false;
                };
                if from.next().is_none() {
                    return false;
                }
                (pattern, text) = (after_star.clone(), from.clone());
            }
        }
    }
}

/// Tells `found` the simple commands of a shell line, roughly: split at operators and substitutions,
/// with single spaces, and without comments, leading keywords and assignments. Without `quoting`,
/// quotes are ordinary characters. Returns whether they were all closed.
fn commands(line: &str, quoting: bool, found: &mut dyn FnMut(&str)) -> bool {
    let (mut command, mut word, mut quote, mut outer) =
        (String::new(), String::new(), None, Vec::new());
    let mut rest = line.chars().chain(['\n']);
    while let Some(it) = rest.next() {
        let ends_command = match (it, quote) {
            ('\\', None | Some('"')) => {
                word.extend(
                    rest.next()
                        .filter(|&next| next != '\n')
                        .into_iter()
                        .flat_map(|next| [it, next]),
                );
                continue;
            }
            ('#', None) if word.is_empty() => (rest.find(|&next| next == '\n'), true).1,
            ('(', Some('"') | None) if quote.is_none() || word.ends_with('$') => {
                (outer.push(quote.take()), true).1
            }
            (')', None) => (quote = outer.pop().flatten(), true).1,
            ('`', Some('"') | None) | (';' | '|' | '\n' | '\r', None) => true,
            ('&', None) if !word.ends_with(['>', '<']) => true,
            (' ' | '\t', None) => false,
            _ => {
                if quoting && (quote == Some(it) || quote.is_none() && matches!(it, '\'' | '"')) {
                    quote = quote.xor(Some(it));
                }
                word.push(it);
                continue;
            }
        };
        let is_assignment = word.split_once('=').is_some_and(|(name, _)| {
            name.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        });
        let is_keyword = [
            "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!",
            "time", "\"", "$",
        ]
        .contains(&word.as_str());
        if !(word.is_empty() || command.is_empty() && (is_assignment || is_keyword)) {
            command.extend([if command.is_empty() { "" } else { " " }, &word]);
        }
        word.clear();
        if ends_command && !command.is_empty() {
            found(&std::mem::take(&mut command));
        }
    }
    quote.is_none() && word.is_empty() && command.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::action::Verdict::{Allow, Ask, Deny};
    use proptest::prelude::*;

    #[test]
    fn every_command_of_a_line_meets_the_rules() {
        let rule = |pattern: &str, decision| (ActionKind::Shell, pattern.into(), decision);
        let rules = Rules(vec![
            rule("a && b", Decision::allow()),
            rule("git push*", Decision::deny("")),
            rule("echo *", Decision::allow()),
            rule("*", Decision::ask()),
        ]);
        for (line, verdict) in [
            ("echo 'a; git push' \"b | c\" \\; 2>&1", Allow),
            ("a && b", Allow),
            ("echo a; rm b", Ask),
            ("cd x && X=1  git   push", Deny),
            ("echo \"$(git push)\"", Deny),
            ("echo `git push`", Deny),
            ("# let's go\ngit push # it's late", Deny),
            ("echo <<E\nit's\nE\ngit push\necho <<E\nit's\nE", Deny),
            ("echo a && \\\n  M=\"a b\" git push", Deny),
            ("if true; then git push; fi", Deny),
        ] {
            assert_eq!(
                rules
                    .decide(&Action::new(ActionKind::Shell, "", line), None)
                    .verdict,
                verdict,
                "{line}"
            );
        }
        assert_eq!(
            rules
                .decide(&Action::new(ActionKind::Unknown, "", "echo a"), None)
                .verdict,
            Deny
        );
    }

    #[test]
    fn a_path_matches_whole_from_the_workspace_or_by_name() {
        for pattern in ["/w/secret/*", "secret/*", "./secret/*", "*.key", "a.key"] {
            let rules = Rules(vec![(ActionKind::Read, pattern.into(), Decision::ask())]);
            let decide = |path| {
                rules
                    .decide(
                        &Action::on_file(false, "", Path::new(path)),
                        Some(Path::new("/w")),
                    )
                    .verdict
            };
            assert_eq!(
                (
                    decide("/w/src/.././secret//a.key"),
                    decide("/w/secret/../b")
                ),
                (Ask, Allow),
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_pattern_that_starts_with_a_dot_stays_in_the_workspace() {
        let rules = Rules(vec![
            (ActionKind::Write, "./*".into(), Decision::allow()),
            (ActionKind::Write, "*".into(), Decision::ask()),
        ]);
        let decide = |path| {
            rules
                .decide(
                    &Action::on_file(true, "", Path::new(path)),
                    Some(Path::new("/w")),
                )
                .verdict
        };
        assert_eq!((decide("/w/a/b"), decide("/w/../tmp/b")), (Allow, Ask));
    }

    fn by_definition(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            (['*', rest @ ..], _) => {
                (0..=text.len()).any(|skip| by_definition(rest, &text[skip..]))
            }
            ([wanted, rest @ ..], [found, more @ ..]) => {
                (wanted == found || *wanted == '?') && by_definition(rest, more)
            }
            _ => pattern.is_empty() && text.is_empty(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn glob_agrees_with_its_definition(pattern in "[aé*?]{0,6}", text in "[aé]{0,7}") {
            let chars = |text: &str| text.chars().collect::<Vec<_>>();
            prop_assert_eq!(glob(&pattern, &text), by_definition(&chars(&pattern), &chars(&text)));
        }
    }
}
