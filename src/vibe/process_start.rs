//! The start of a background process, whose variables and folder the model chooses too.

use crate::action::{Action, ActionKind, Via};
use crate::shell::{is_variable_name, quote};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

/// The shell runs the values of these as code, or the substitutions in them.
const CODE_VARIABLES: [&str; 7] = [
    "BASH_ENV",
    "ENV",
    "PROMPT_COMMAND",
    "PS0",
    "PS1",
    "PS2",
    "PS4",
];
/// Bash makes a function of a variable whose name starts so.
const FUNCTION_PREFIX: &str = "BASH_FUNC_";

#[derive(Deserialize)]
pub(crate) struct ProcessStart {
    command: String,
    cwd: Option<String>,
    env: Option<BTreeMap<String, String>>,
}

impl ProcessStart {
    pub(super) fn bytes(&self) -> usize {
        let variables = self
            .variables()
            .map(|(name, value)| name.len() + value.len());
        let cwd = self.cwd.as_ref().map_or(0, String::len);
        self.command.len() + cwd + variables.sum::<usize>()
    }

    /// The rules also get the command alone, because what stands before it in the line could keep
    /// a pattern from fitting.
    pub(super) fn action(&self, workspace: &Path) -> Action {
        let mut action = Action::by_route(ActionKind::Shell, Via::ProcessStart, self.line());
        if action.target != self.command {
            action.inner_lines.push(self.command.clone());
        }

        for (name, value) in self.variables() {
            if name.starts_with(FUNCTION_PREFIX) || is_code(name, value) {
                action.inner_lines.push(value.clone());
            }
        }

        action.folder = self.cwd.clone();
        if let Some(cwd) = &self.cwd
            && Path::new(cwd) != workspace
        {
            action.show_folder(&quote(cwd));
        }
        action
    }

    /// The variables change what a command does, so they are shown as a shell line would have them.
    fn line(&self) -> String {
        let mut line = String::new();

        // A shell can assign only to a plain name. Any other would read as a command or a comment.
        if !self.variables().all(|(name, _)| is_variable_name(name)) {
            line.push_str("env ");
        }
        for (name, value) in self.variables() {
            let value = value.replace('\'', r"'\''");
            line.push_str(&format!("{}='{value}' ", quote(name)));
        }

        line.push_str(&self.command);
        line
    }

    fn variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.env.iter().flatten()
    }
}

fn is_code(name: &str, value: &str) -> bool {
    // As in `ENV=test`, which many programs take for a setting of their own.
    let is_only_a_word = name == "ENV" && is_variable_name(value);
    CODE_VARIABLES.contains(&name) && !is_only_a_word
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[track_caller]
    fn assert_lines(mut payload: Value, shown: &str, inner: &[&str]) {
        payload["command"] = "make".into();
        let start: ProcessStart = serde_json::from_value(payload).unwrap();

        let action = start.action(Path::new("/work"));
        assert_eq!(action.target, shown);
        assert_eq!(action.inner_lines, inner);
    }

    #[test]
    fn a_folder_is_shown_unless_it_is_the_workspace() {
        assert_lines(json!({"cwd": "/work/"}), "make", &[]);
        assert_lines(json!({"cwd": "/a b"}), "cd '/a b' && make", &[]);
    }

    #[test]
    fn no_name_of_a_variable_hides_the_command() {
        assert_lines(json!({"env": {"ENV": "a"}}), "ENV='a' make", &["make"]);
        assert_lines(json!({"env": {"a.b": "1"}}), "env a.b='1' make", &["make"]);
        assert_lines(json!({"env": {"#": "1"}}), "env '#'='1' make", &["make"]);
    }

    #[test]
    fn a_value_that_the_shell_would_run_is_a_line_too() {
        let env = json!({"BASH_ENV": "$(a)", "BASH_FUNC_make%%": "() { b; }"});
        let shown = "env BASH_ENV='$(a)' BASH_FUNC_make%%='() { b; }' make";
        assert_lines(json!({"env": env}), shown, &["make", "$(a)", "() { b; }"]);
    }
}
