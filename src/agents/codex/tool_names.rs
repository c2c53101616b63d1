//! The names under which Codex accepts the owner's tools, and does not take them for its own.

use crate::tools::Tool;

const MAX_NAMESPACE_CHARS: usize = 64;
/// What a reserved name gets in front of it.
const PREFIX: &str = "host_";

const RESERVED_NAMESPACES: &[&str] = &[
    // Codex refuses these, which the Responses API keeps for itself.
    "api_tool",
    "browser",
    "computer",
    "container",
    "file_search",
    "functions",
    "image_gen",
    "multi_tool_use",
    "python",
    "python_user_visible",
    "submodel_delegator",
    "terminal",
    "tool_search",
    "web",
    // Codex accepts these, but has tools of its own in them, which would run in place of ours.
    "clock",
    "collaboration",
    "goals",
    "message_user",
    "multi_agent_v1",
];

/// As `namespace.name`.
pub(super) fn codex_name(tool: &Tool) -> String {
    // Codex takes no `$`, and what replaces it may complete a reserved name.
    let mut namespace = tool.namespace.replace('$', "_");
    let mut name = tool.name.replace('$', "_");

    if is_kept_for_mcp(&namespace) || RESERVED_NAMESPACES.contains(&namespace.as_str()) {
        namespace.insert_str(0, PREFIX);
    }
    if is_kept_for_mcp(&name) {
        name.insert_str(0, PREFIX);
    }

    format!("{namespace:.MAX_NAMESPACE_CHARS$}.{name}")
}

fn is_kept_for_mcp(name: &str) -> bool {
    name == "mcp" || name.starts_with("mcp__")
}
