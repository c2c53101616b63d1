//! The owner's rules: the first that matches decides.

use super::{Action, ActionKind, Decision};
use serde_json::{Value, json};
use std::path::Path;

#[derive(Default)]
pub(super) struct Rules(pub(super) Vec<(ActionKind, String, Decision)>);

impl Rules {
    pub(super) fn decide(&self, action: &Action, workspace: Option<&Path>) -> Decision {
        let target = action.target.as_str();
        let first = |matches: &dyn Fn(&str) -> bool| {
            self.0.iter().find(|(on, pattern, _)| *on == action.kind && matches(pattern))
        };
        let decision = |rule: Option<&(_, _, Decision)>| rule.map_or_else(Decision::allow, |rule| rule.2.clone());
        match action.kind {
            _ if self.0.is_empty() => Decision::allow(),
            ActionKind::Housekeeping => Decision::allow(),
            ActionKind::Tool => decision(first(&|pattern| glob(pattern, target))),
            ActionKind::Unknown => {
                let rules = self.0.iter().filter(|(on, ..)| *on != ActionKind::Tool);
                rules.map(|rule| rule.2.clone()).fold(Decision::allow(), Decision::or_stricter)
            }
            ActionKind::Read | ActionKind::Write => {
                let relative = workspace.and_then(|workspace| Path::new(target).strip_prefix(workspace).ok()?.to_str());
                let name = target.rsplit('/').next();
                let spellings = [Some(target), relative, name].into_iter().flatten();
                decision(first(&|pattern| spellings.clone().any(|path| glob(pattern.trim_start_matches("./"), path))))
            }
            // The line and each command in it must pass, unless a rule spells the whole line out.
            ActionKind::Shell => match first(&|pattern| glob(pattern, target.trim())) {
                Some((_, pattern, decision)) if pattern == target.trim() => decision.clone(),
                whole => commands(target)
                    .map(|part| decision(first(&|pattern| glob(pattern, &part))))
                    .fold(decision(whole), Decision::or_stricter),
            },
        }
    }

    pub(super) fn describe(&self) -> Value {
        self.0.iter().map(|(on, pattern, then)| json!({"on": on, "match": pattern, "then": then.verdict})).collect()
    }
}

/// `*` is any run of characters, slashes and newlines too, and `?` is any one.
fn glob(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut last_star = None;
    loop {
        match (pattern.next(), text.clone().next()) {
            (Some('*'), _) if pattern.as_str().is_empty() => return true,
            (Some('*'), _) => last_star = Some((pattern.clone(), text.clone())),
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == found || wanted == '?' => drop(text.next()),
            _ => {
                let Some((after_star, from)) = &mut last_star else { return false };
                if from.next().is_none() {
                    return false;
                }
                (pattern, text) = (after_star.clone(), from.clone());
            }
        }
    }
}

/// The simple commands of a shell line, roughly: split at operators and substitutions that are not
/// quoted, with single spaces, and without leading keywords and assignments.
fn commands(line: &str) -> impl Iterator<Item = String> {
    let (mut quote, mut outer, mut previous) = (None, Vec::new(), ' ');
    let is_break = move |it: char| {
        let before = std::mem::replace(&mut previous, it);
        match (it, quote) {
            _ if before == '\\' && quote != Some('\'') => previous = ' ',
            (_, Some(open)) if it == open => quote = None,
            (_, Some('\'')) => {}
            ('(', _) if quote.is_none() || before == '$' => {
                outer.push(quote.take());
                return true;
            }
            (')', None) => {
                quote = outer.pop().flatten();
                return true;
            }
            ('`', _) | (';' | '|' | '\n' | '\r', None) => return true,
            ('&', None) => return !matches!(before, '>' | '<'),
            ('\'' | '"', None) => quote = Some(it),
            _ => {}
        }
        false
    };
    let is_preamble = |word: &&str| {
        ["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!", "time", "\"", "$"]
            .contains(word)
            || word
                .split_once('=')
                .is_some_and(|(name, _)| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
    };
    let simple = move |part: &str| part.split_whitespace().skip_while(is_preamble).collect::<Vec<_>>().join(" ");
    line.split(is_break).map(simple).filter(|command| !command.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::action::Verdict::{Allow, Ask, Deny};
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
            ("if true; then git push; fi", Deny),
        ] {
            assert_eq!(rules.decide(&Action::new(ActionKind::Shell, "", line), None).verdict, verdict, "{line}");
        }
        assert_eq!(rules.decide(&Action::new(ActionKind::Unknown, "", "echo a"), None).verdict, Deny);
    }

    #[test]
    fn a_path_matches_whole_from_the_workspace_or_by_name() {
        for pattern in ["/w/secret/*", "secret/*", "./secret/*", "*.key", "a.key"] {
            let rules = Rules(vec![(ActionKind::Read, pattern.into(), Decision::ask())]);
            let decide =
                |path| rules.decide(&Action::on_file(false, "", Path::new(path)), Some(Path::new("/w"))).verdict;
            assert_eq!((decide("/w/src/.././secret//a.key"), decide("/w/secret/../b")), (Ask, Allow), "{pattern}");
        }
    }

    fn by_definition(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            (['*', rest @ ..], _) => (0..=text.len()).any(|skip| by_definition(rest, &text[skip..])),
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
