//! What an agent says of one of its tool calls, and which actions the gate is to see in that.

use super::details::{self, Detail};
use super::effects::Effects;
use super::mcp_server::SERVER_NAME;
use crate::action::{Action, ActionKind, FileAccess, Via};
use serde_json::Value;
use std::collections::HashSet;
use std::path::Path;

/// What a text editor tool takes as its `command`. These are no shell lines.
const EDITOR_COMMANDS: [&str; 5] = ["view", "create", "str_replace", "insert", "undo_edit"];
/// A move changes the file that it takes, and the one that it makes.
const PATHS_OF_A_MOVE: usize = 2;

/// What the agent has told of one of its tool calls so far.
#[derive(Default)]
pub(crate) struct ToolCall {
    /// The agent's own word, which the journal shows if the call cannot be told.
    kind_name: Detail<String>,
    title: Detail<String>,
    command: Detail<Action>,
    located_paths: Detail<Vec<String>>,
    input_paths: Detail<Vec<String>>,
    /// These count only if it is a move.
    move_paths: Detail<Vec<String>>,
    diff_paths: Detail<Vec<String>>,
    pub(super) effects: Effects,
}

/// ACP's kinds of tool.
#[derive(Clone, Copy, PartialEq)]
enum ToolKind {
    Read,
    Search,
    Edit,
    Delete,
    Move,
    Execute,
    Fetch,
    Think,
    SwitchMode,
    /// ACP's default.
    Other,
    /// The agent has named one that we do not know.
    Unknown,
}

impl ToolKind {
    fn named(name: &str) -> Self {
        match name {
            "read" => Self::Read,
            "search" => Self::Search,
            "edit" => Self::Edit,
            "delete" => Self::Delete,
            "move" => Self::Move,
            "execute" => Self::Execute,
            "fetch" => Self::Fetch,
            "think" => Self::Think,
            "switch_mode" => Self::SwitchMode,
            "other" | "" => Self::Other,
            _ => Self::Unknown,
        }
    }

    /// What a tool of this kind may do to the paths that it names.
    fn file_access(self) -> Option<FileAccess> {
        match self {
            Self::Read | Self::Search => Some(FileAccess::Read),
            // The location of a command is only its folder.
            Self::Execute => None,
            // Of a kind that says nothing about files, a path may be written.
            _ => Some(FileAccess::Write),
        }
    }

    /// Whether its paths, if it has any, stand for it.
    fn is_file_tool(self) -> bool {
        matches!(
            self,
            Self::Read | Self::Search | Self::Edit | Self::Delete | Self::Move
        )
    }

    /// Whether it can do its work with neither a path nor a command, so that its title may stand
    /// for it.
    fn is_told_by_title(self) -> bool {
        matches!(
            self,
            Self::Search | Self::Fetch | Self::Think | Self::SwitchMode | Self::Other
        )
    }
}

impl ToolCall {
    /// Takes in an update. What that leaves out stays as it was.
    pub(crate) fn merge(&mut self, update: &Value) {
        // `other` says nothing, so it does not undo a kind that did. OpenCode asks so about a read
        // outside the workspace.
        let kind_name = details::text(&update["kind"]);
        let says_nothing = kind_name
            .said()
            .is_some_and(|name| ToolKind::named(name) == ToolKind::Other);
        if !says_nothing {
            self.kind_name.update(kind_name);
        }

        self.title.update(details::text(&update["title"]));
        self.merge_input(&update["rawInput"]);
        self.effects.merge(update);
        self.located_paths
            .update(details::located_paths(&update["locations"]));
        self.diff_paths
            .update(details::diff_paths(&update["content"]));
    }

    fn merge_input(&mut self, raw: &Value) {
        match details::input(raw) {
            Detail::Unsaid => {}
            Detail::Said(input) => {
                self.command.replace(details::command(&input));
                self.input_paths.replace(details::input_paths(&input));
                self.move_paths.replace(details::move_paths(&input));
            }
            Detail::Unreadable => {
                self.command = Detail::Unreadable;
                self.input_paths = Detail::Unreadable;
            }
        }
    }

    /// What the gate must admit before the call may run. `owners_tools` has their MCP names.
    pub(crate) fn actions(&self, workspace: &Path, owners_tools: &[String]) -> Vec<Action> {
        let kind = self.kind();
        let mut actions = self.file_actions(workspace);
        let paths_stand_for_it = kind.is_file_tool() && !actions.is_empty();

        // One of the owner's tools meets the tool rules when it is called. But the title is only a
        // claim, so any command or path that comes with it is judged here.
        let needs_no_more = paths_stand_for_it || self.claims_owners_tool(owners_tools);
        let title_stands_for_it = kind.is_told_by_title() && !self.title().is_empty();
        let lacks_an_end = kind == ToolKind::Move && actions.len() < PATHS_OF_A_MOVE;
        let mut is_told = !self.has_unreadable_detail() && !lacks_an_end;

        if let Some(command) = self.shell_command() {
            actions.push(command.clone());
        } else if !needs_no_more && title_stands_for_it {
            let tool = format!("agent.{}", self.title());
            actions.push(Action::by_route(ActionKind::Tool, Via::Permission, tool));
        } else if !needs_no_more {
            is_told = false;
        }

        if !is_told {
            let about = format!("{} {}", self.kind_name(), self.title());
            actions.push(Action::by_route(
                ActionKind::Unknown,
                Via::Permission,
                about,
            ));
        }
        actions
    }

    pub(super) fn claims_owners_tool(&self, owners_tools: &[String]) -> bool {
        self.kind() == ToolKind::Other && owners_tools.iter().any(|tool| self.title_names(tool))
    }

    fn kind_name(&self) -> &str {
        self.kind_name.said().map_or("other", String::as_str)
    }

    fn kind(&self) -> ToolKind {
        ToolKind::named(self.kind_name())
    }

    fn title(&self) -> &str {
        self.title.said().map_or("", String::as_str)
    }

    fn has_unreadable_detail(&self) -> bool {
        self.kind_name.is_unreadable()
            || self.title.is_unreadable()
            || self.command.is_unreadable()
            || self.located_paths.is_unreadable()
            || self.input_paths.is_unreadable()
            || self.diff_paths.is_unreadable()
            || (self.kind() == ToolKind::Move && self.move_paths.is_unreadable())
    }

    fn shell_command(&self) -> Option<&Action> {
        let command = self.command.said()?;

        let is_editors = EDITOR_COMMANDS.contains(&command.target.as_str());
        if is_editors && self.kind().is_file_tool() {
            return None;
        }
        Some(command)
    }

    /// One for each file, however often and wherever the call names it.
    fn file_actions(&self, workspace: &Path) -> Vec<Action> {
        let mut sources = Vec::new();
        if let Some(access) = self.kind().file_access() {
            sources.push((access, &self.located_paths));
            sources.push((access, &self.input_paths));
        }
        if self.kind() == ToolKind::Move {
            sources.push((FileAccess::Write, &self.move_paths));
        }
        sources.push((FileAccess::Write, &self.diff_paths));

        let mut actions = Vec::new();
        let mut seen = HashSet::new();
        for (access, paths) in sources {
            for path in paths.said().into_iter().flatten() {
                let action = Action::on_file(access, Via::Permission, &workspace.join(path));
                if seen.insert((action.is_write(), action.target.clone())) {
                    actions.push(action);
                }
            }
        }
        actions
    }

    /// Whether the title names this tool of our MCP server. Agents spell that as `host_TOOL`,
    /// `mcp_host.TOOL` or `mcp__host__TOOL`.
    fn title_names(&self, tool: &str) -> bool {
        let Some(prefix) = self.title().strip_suffix(tool) else {
            return false;
        };

        let server = prefix
            .trim_matches(['_', '.'])
            .trim_start_matches("mcp")
            .trim_start_matches('_');
        server == SERVER_NAME
    }
}

#[cfg(test)]
mod tests;
