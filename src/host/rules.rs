//! The owner's rules. The first that matches decides, and what none matches is allowed.

use super::clock::{Clock, OutOfTime};
use super::path_pattern::{Files, spellings};
use super::shell_line::for_each_command;
use crate::action::{Action, ActionKind, Decision, Verdict};
use crate::tools::Tool;
use crate::wildcard;
use serde::Serialize;
use serde_json::{Value, json};
use std::path::Path;

/// The agent's own tools have this prefix, and are not among the host's.
const AGENT_TOOL_PREFIX: &str = "agent.";
const MAX_PART_CHARS: usize = 200;

pub(crate) struct Rule {
    pub(crate) on: ActionKind,
    pub(crate) pattern: String,
    pub(crate) then: Decision,
}

/// What the rules say to an action.
pub(crate) struct Ruling {
    pub(super) decision: Decision,
    /// A line can meet several, and the owner is to learn of each.
    pub(super) asking: Vec<AskingRule>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct AskingRule {
    on: ActionKind,
    #[serde(rename = "match")]
    pattern: String,
    /// The start of the first command that it matched, if that is only a part of a line.
    part: Option<String>,
}

impl Ruling {
    /// Takes in a rule that has matched, if one has. The strictest holds, and of those the first.
    fn meet(&mut self, rule: Option<&Rule>, part: Option<&str>) {
        let Some(rule) = rule else { return };
        if rule.then.verdict > self.decision.verdict {
            self.decision = rule.then.clone();
        }

        let is_it = |known: &AskingRule| known.on == rule.on && known.pattern == rule.pattern;
        if rule.then.verdict == Verdict::Ask && !self.asking.iter().any(is_it) {
            self.asking.push(AskingRule {
                on: rule.on,
                pattern: rule.pattern.clone(),
                part: part.map(start_of),
            });
        }
    }
}

fn start_of(command: &str) -> String {
    match command.char_indices().nth(MAX_PART_CHARS) {
        Some((cut, _)) => format!("{}…", &command[..cut]),
        None => command.into(),
    }
}

#[derive(Default)]
pub(crate) struct Rules(Vec<Rule>);

impl Rules {
    pub(crate) fn push(&mut self, rule: Rule) {
        self.0.push(rule);
    }

    /// Puts in the place of each read or write rule one for each spelling of its pattern.
    pub(super) fn spell_out_paths(&mut self, files: Files) {
        for rule in std::mem::take(&mut self.0) {
            if !matches!(rule.on, ActionKind::Read | ActionKind::Write) {
                self.push(rule);
                continue;
            }

            for pattern in spellings(&rule.pattern, files) {
                self.push(Rule {
                    on: rule.on,
                    pattern,
                    then: rule.then.clone(),
                });
            }
        }
    }

    /// A warning for each rule about tools that matches none of these, and so is probably mistyped.
    pub(super) fn unmatched_by(&self, tools: &[Tool]) -> Vec<String> {
        let mut warnings = Vec::new();
        for Rule { on, pattern, .. } in &self.0 {
            let may_mean_agents_tool = pattern == "*" || pattern.starts_with(AGENT_TOOL_PREFIX);
            if *on != ActionKind::Tool || may_mean_agents_tool {
                continue;
            }

            if !tools
                .iter()
                .any(|tool| wildcard::fits(pattern, &tool.full_name()))
            {
                warnings.push(format!(
                    "the rule for the tool {pattern:?} matches none; \
                     a tool's name is namespace.name"
                ));
            }
        }
        warnings
    }

    pub(super) fn has_any_on(&self, kinds: &[ActionKind]) -> bool {
        self.0.iter().any(|rule| kinds.contains(&rule.on))
    }

    /// Whether some shell command would be denied or asked about.
    pub(super) fn restrict_shell(&self) -> bool {
        self.0
            .iter()
            .any(|rule| rule.on == ActionKind::Shell && rule.then.verdict != Verdict::Allow)
    }

    pub(crate) fn decide(
        &self,
        action: &Action,
        workspace: Option<&Path>,
        clock: &Clock,
    ) -> Result<Ruling, OutOfTime> {
        let mut ruling = Ruling {
            decision: Decision::allow(),
            asking: Vec::new(),
        };
        // Most runs have no rules, and need not pay for splitting a line.
        if self.0.is_empty() {
            return Ok(ruling);
        }

        let target = action.target.as_str();
        match action.kind {
            ActionKind::Shell => self.decide_shell(action, clock, &mut ruling)?,
            ActionKind::Read | ActionKind::Write => {
                let fits = |pattern: &str| path_fits(pattern, target, workspace, clock);
                ruling.meet(self.first(action.kind, fits)?, None);
            }
            ActionKind::Tool => ruling.meet(self.first_for(ActionKind::Tool, target, clock)?, None),
            ActionKind::Unknown => self.decide_unknown(&mut ruling),
            ActionKind::Network => ruling.decision = Decision::ask(),
            ActionKind::Housekeeping => {}
        }
        Ok(ruling)
    }

    /// The line that is shown must pass, and so must each line that it stands for.
    fn decide_shell(
        &self,
        action: &Action,
        clock: &Clock,
        ruling: &mut Ruling,
    ) -> Result<(), OutOfTime> {
        let own_line = action.own_line();
        let inner_lines = action.inner_lines.iter().map(String::as_str);

        ruling.meet(self.rule_for_folder(action, clock)?, None);
        for line in std::iter::once(own_line).chain(inner_lines) {
            let whole = self.first_for(ActionKind::Shell, line.trim(), clock)?;
            ruling.meet(whole, (line != own_line).then_some(line));

            // A rule that spells the line out means just that line, with all that is in it.
            let is_spelt_out = whole.is_some_and(|rule| rule.pattern == line.trim());
            if !is_spelt_out {
                self.decide_commands(line, clock, ruling)?;
            } else if line == own_line {
                break;
            }
        }
        Ok(())
    }

    /// A `cd` that we have added meets only the rules about `cd`. The model did not write it, so a
    /// list of allowed commands need not have it.
    fn rule_for_folder(&self, action: &Action, clock: &Clock) -> Result<Option<&Rule>, OutOfTime> {
        let Some(cd) = &action.added_cd else {
            return Ok(None);
        };

        self.first(ActionKind::Shell, |pattern| {
            if !pattern.starts_with("cd ") {
                return Ok(false);
            }
            Ok(fits(pattern, cd, clock)? || fits(pattern, &action.target, clock)?)
        })
    }

    /// Each command in a line must pass. Otherwise a rule that allows `ls *` would allow
    /// `ls; rm -r .` too.
    fn decide_commands(
        &self,
        line: &str,
        clock: &Clock,
        ruling: &mut Ruling,
    ) -> Result<(), OutOfTime> {
        for_each_command(line, clock, &mut |command| {
            let rule = self.first_for(ActionKind::Shell, command, clock)?;
            ruling.meet(rule, Some(command));
            Ok(())
        })
    }

    /// What could not be decoded might be any command on any file. It cannot be a tool's call.
    fn decide_unknown(&self, ruling: &mut Ruling) {
        for rule in self.0.iter().filter(|rule| rule.on != ActionKind::Tool) {
            ruling.meet(Some(rule), None);
        }
    }

    fn first_for(
        &self,
        kind: ActionKind,
        text: &str,
        clock: &Clock,
    ) -> Result<Option<&Rule>, OutOfTime> {
        self.first(kind, |pattern| fits(pattern, text, clock))
    }

    fn first(
        &self,
        kind: ActionKind,
        fits: impl Fn(&str) -> Result<bool, OutOfTime>,
    ) -> Result<Option<&Rule>, OutOfTime> {
        for rule in &self.0 {
            if rule.on == kind && fits(&rule.pattern)? {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }

    /// As the journal's `start` record has them.
    pub(super) fn describe(&self) -> Value {
        let describe =
            |rule: &Rule| json!({"on": rule.on, "match": rule.pattern, "then": rule.then.verdict});
        self.0.iter().map(describe).collect()
    }
}

/// A long text against a long pattern takes time, so the clock can stop it.
fn fits(pattern: &str, text: &str, clock: &Clock) -> Result<bool, OutOfTime> {
    wildcard::fits_unless_stopped(pattern, text, || clock.step())
}

/// A pattern is tried on the whole path, on the path from the workspace, and on the file's name.
/// One that starts with `./` is tried only on the second.
fn path_fits(
    pattern: &str,
    path: &str,
    workspace: Option<&Path>,
    clock: &Clock,
) -> Result<bool, OutOfTime> {
    let from_workspace = workspace.and_then(|top| Path::new(path).strip_prefix(top).ok()?.to_str());
    let fits_from_workspace = |pattern| match from_workspace {
        Some(path) => fits(pattern, path, clock),
        None => Ok(false),
    };

    if let Some(pattern) = pattern.strip_prefix("./") {
        return fits_from_workspace(pattern);
    }

    let name = path.rsplit('/').next().unwrap_or(path);
    Ok(fits(pattern, path, clock)? || fits_from_workspace(pattern)? || fits(pattern, name, clock)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::action::Verdict::{self, Allow, Ask, Deny};
    use crate::action::{FileAccess, Via};
    use ActionKind::{Housekeeping, Read, Shell, Tool, Unknown, Write};

    /// Each rule's reason is its pattern, so that a test can tell which one decided.
    fn rules(table: &[(ActionKind, &str, Verdict)]) -> Rules {
        let mut rules = Rules::default();
        for &(on, pattern, verdict) in table {
            let then = Decision {
                verdict,
                reason: Some(pattern.into()),
            };
            rules.push(Rule {
                on,
                pattern: pattern.into(),
                then,
            });
        }
        rules
    }

    fn decide(rules: &Rules, kind: ActionKind, target: &str) -> Decision {
        let action = Action::by_route(kind, Via::Owner, target);
        rules
            .decide(&action, None, &Clock::endless())
            .unwrap()
            .decision
    }

    fn verdict_on_file(rules: &Rules, access: FileAccess, path: &str) -> Verdict {
        let action = Action::on_file(access, Via::Owner, Path::new(path));
        let decided = rules.decide(&action, Some(Path::new("/w")), &Clock::endless());
        decided.unwrap().decision.verdict
    }

    #[test]
    fn every_command_of_a_line_meets_the_rules() {
        let rules = rules(&[
            (Shell, "a && b", Allow),
            (Shell, "git push*", Deny),
            (Shell, "echo *", Allow),
            (Shell, "*", Ask),
        ]);

        for (line, verdict) in [
            ("echo 'a; git push' \"b | c\" \\; 2>&1", Allow),
            (" a && b\n", Allow),
            ("a && b && b", Ask),
            ("echo a; rm b", Ask),
            ("cd x && X=1  git   push", Deny),
            ("echo \"$(git push)\"", Deny),
            ("echo `git push`", Deny),
            ("# let's go\ngit push # it's late", Deny),
            ("echo <<E\nit's\nE\ngit push\necho <<E\nit's\nE", Deny),
            ("echo a && \\\n  M=\"a b\" git push", Deny),
            ("if true; then git push; fi", Deny),
        ] {
            assert_eq!(decide(&rules, Shell, line).verdict, verdict, "{line}");
        }
    }

    #[test]
    fn a_rule_can_span_commands_and_the_first_denial_gives_the_reason() {
        let rules = rules(&[
            (Shell, "curl*| sh", Deny),
            (Shell, "a", Deny),
            (Shell, "b", Deny),
        ]);

        assert_eq!(
            decide(&rules, Shell, "curl x | sh"),
            Decision::deny("curl*| sh")
        );
        assert_eq!(decide(&rules, Shell, "b; a"), Decision::deny("b"));
        assert_eq!(decide(&rules, Shell, "curl x; sh"), Decision::allow());
    }

    #[test]
    fn a_folder_that_we_show_meets_only_the_rules_about_cd() {
        let rules = rules(&[
            (Shell, "cd *private", Ask),
            (Shell, "npm *", Allow),
            (Shell, "*", Deny),
        ]);
        let verdict = |folder, line| {
            let mut action = Action::by_route(Shell, Via::ProcessStart, line);
            action.show_folder(folder);
            rules
                .decide(&action, None, &Clock::endless())
                .unwrap()
                .decision
                .verdict
        };

        assert_eq!(verdict("/w/web", "npm start"), Allow);
        assert_eq!(verdict("/w/private", "npm start"), Ask);
        assert_eq!(verdict("/w/web", "rm a"), Deny);
        assert_eq!(verdict("/w/web", "cd a && npm start"), Deny);
    }

    #[test]
    fn a_rule_binds_only_its_own_kind() {
        for ruled in [Shell, Read, Write, Tool] {
            let rules = rules(&[(ruled, "x", Deny)]);
            for kind in [Shell, Read, Write, Tool, Housekeeping] {
                let is_denied = decide(&rules, kind, "x").verdict == Deny;
                assert_eq!(
                    is_denied,
                    kind == ruled,
                    "{kind:?} under a rule on {ruled:?}"
                );
            }
        }
    }

    #[test]
    fn what_cannot_be_decoded_meets_the_strictest_rule_that_is_not_on_a_tool() {
        let rules = rules(&[(Tool, "t", Deny), (Write, "w", Ask), (Shell, "*", Allow)]);
        assert_eq!(decide(&rules, Unknown, "anything").verdict, Ask);
    }

    #[test]
    fn a_path_matches_whole_from_the_workspace_or_by_name() {
        for pattern in ["/w/secret/*", "secret/*", "./secret/*", "*.key", "a.key"] {
            let rules = rules(&[(Read, pattern, Ask)]);
            let verdict = |path| verdict_on_file(&rules, FileAccess::Read, path);

            assert_eq!(verdict("/w/src/.././secret//a.key"), Ask, "{pattern}");
            assert_eq!(verdict("/w/secret/../b"), Allow, "{pattern}");
        }
    }

    #[test]
    fn a_pattern_that_starts_with_a_dot_stays_in_the_workspace() {
        let rules = rules(&[(Write, "./*", Allow), (Write, "*", Ask)]);
        let verdict = |path| verdict_on_file(&rules, FileAccess::Write, path);

        assert_eq!(verdict("/w/a/b"), Allow);
        assert_eq!(verdict("/w/../tmp/b"), Ask);
    }
}
