//! What an agent says of one of its tool calls, and which actions the gate is to see in that.

use super::mcp_server::SERVER_NAME;
use crate::action::{Action, ActionKind, FileAccess, Via};
use crate::shell::quote;
use serde_json::Value;
use std::path::Path;

/// The most that is kept of one field, and of all the paths together. What is too long to keep is
/// left out, which makes the call one that cannot be told.
const MAX_FIELD_BYTES: usize = 256 << 10;
/// The names that agents give to a path in a tool's input.
const PATH_KEYS: [&str; 4] = ["path", "filePath", "filepath", "file_path"];

/// What the agent has told of one of its tool calls so far.
#[derive(Default)]
pub(super) struct ToolCall {
    /// The agent's own word, which the journal shows if the call cannot be told.
    kind_name: String,
    title: String,
    command: Option<String>,
    paths: Vec<String>,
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
    Other,
    /// The agent has named no kind.
    Unstated,
    /// It has named one that we do not know.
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
            "other" => Self::Other,
            "" => Self::Unstated,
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

    /// Whether its paths, if it has any, say all that it does.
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

    fn may_be_mcp_tool(self) -> bool {
        matches!(self, Self::Other | Self::Unstated)
    }
}

impl ToolCall {
    /// Takes in an update. What that leaves out stays as it was.
    pub(super) fn merge(&mut self, update: &Value) {
        if let Some(kind_name) = bounded_text(&update["kind"]) {
            self.kind_name = kind_name;
        }
        if let Some(title) = bounded_text(&update["title"]) {
            self.title = title;
        }
        if let Some(command) = update["rawInput"].get("command") {
            self.command = command_line(command);
        }

        let paths = paths_in(update);
        let total_bytes: usize = paths.iter().map(String::len).sum();
        if total_bytes > MAX_FIELD_BYTES {
            self.paths = Vec::new();
        } else if !paths.is_empty() {
            self.paths = paths;
        }
    }

    /// What the gate must admit before the call may run. `owners_tools` has their MCP names.
    pub(super) fn actions(&self, workspace: &Path, owners_tools: &[String]) -> Vec<Action> {
        let kind = ToolKind::named(&self.kind_name);

        // One of the owner's tools passes the gate when it is called.
        let names_owners_tool = owners_tools.iter().any(|tool| self.title_names(tool));
        if kind.may_be_mcp_tool() && names_owners_tool {
            return Vec::new();
        }

        let mut actions = Vec::new();
        if let Some(access) = kind.file_access() {
            for path in &self.paths {
                let path = workspace.join(path);
                actions.push(Action::on_file(access, Via::Permission, &path));
            }
        }

        let paths_say_all = kind.is_file_tool() && !actions.is_empty();
        if !paths_say_all {
            actions.push(self.action_beside_paths(kind));
        }
        actions
    }

    fn action_beside_paths(&self, kind: ToolKind) -> Action {
        if let Some(command) = &self.command {
            return Action::new(ActionKind::Shell, Via::Permission, command);
        }
        if kind.is_told_by_title() {
            let tool = format!("agent.{}", self.title);
            return Action::new(ActionKind::Tool, Via::Permission, tool);
        }

        let description = format!("{} {}", self.kind_name, self.title);
        Action::new(ActionKind::Unknown, Via::Permission, description)
    }

    /// Whether the title names this tool of our MCP server. Agents spell that as `host_TOOL`,
    /// `mcp_host.TOOL` or `mcp__host__TOOL`.
    fn title_names(&self, tool: &str) -> bool {
        let Some(prefix) = self.title.strip_suffix(tool) else {
            return false;
        };

        let server = prefix
            .trim_matches(['_', '.'])
            .trim_start_matches("mcp")
            .trim_start_matches('_');
        server == SERVER_NAME
    }
}

fn bounded_text(value: &Value) -> Option<String> {
    let text = value.as_str()?;
    if text.len() > MAX_FIELD_BYTES {
        return None;
    }
    Some(text.to_owned())
}

/// A command comes as a line, or as a list of words.
fn command_line(command: &Value) -> Option<String> {
    let Some(words) = command.as_array() else {
        return bounded_text(command);
    };

    let quoted: Vec<_> = words.iter().filter_map(Value::as_str).map(quote).collect();
    bounded_text(&Value::from(quoted.join(" ")))
}

/// The update's locations, or else the path in the tool's input.
fn paths_in(update: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    if let Some(locations) = update["locations"].as_array() {
        for location in locations {
            paths.extend(bounded_text(&location["path"]));
        }
    }
    if !paths.is_empty() {
        return paths;
    }

    for key in PATH_KEYS {
        if let Some(path) = bounded_text(&update["rawInput"][key]) {
            return vec![path];
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests;
