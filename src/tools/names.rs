//! Which names a tool may have. The rules are Vibe's, which are the strictest, and bind every tool.

/// Why Vibe would refuse a tool of this name, if it would.
pub(crate) fn objection(namespace: &str, name: &str, direct: bool) -> Option<String> {
    const NAMESPACES: [&str; 8] = [
        "vibe",
        "ui",
        "file_system",
        "process",
        "self",
        "agents",
        "skill",
        "subagent",
    ];
    #[rustfmt::skip]
    const DIRECT: [&str; 11] = [
        "bash", "read_file", "write_file", "edit", "wait", "sleep", "skill", "run_typescript",
        "search_tool_functions", "todo", "unified_harness_scratchpad",
    ];
    if let Some(word) = [namespace, name]
        .into_iter()
        .find(|word| legal_name(word) != *word)
    {
        Some(format!(
            "{word:?} is not a legal name: use ASCII letters, digits, _ and $, and no digit first, as in {:?}",
            legal_name(word)
        ))
    } else if NAMESPACES.contains(&namespace) {
        Some(format!(
            "the namespace {namespace:?} is reserved by the agent"
        ))
    } else {
        (direct && DIRECT.contains(&name))
            .then(|| format!("the direct name {name:?} is reserved by the agent"))
    }
}

/// The nearest name that Vibe accepts.
pub(crate) fn legal_name(name: &str) -> String {
    let first = if name
        .chars()
        .next()
        .is_none_or(|first| first.is_ascii_digit())
    {
        "_"
    } else {
        ""
    };
    first
        .chars()
        .chain(name.chars().map(|it| {
            if it.is_ascii_alphanumeric() || it == '$' {
                it
            } else {
                '_'
            }
        }))
        .collect()
}
