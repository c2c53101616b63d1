//! Which names a tool may have. The rules are Vibe's, which are the strictest, and bind every tool.

const RESERVED_NAMESPACES: [&str; 8] = [
    "vibe",
    "ui",
    "file_system",
    "process",
    "self",
    "agents",
    "skill",
    "subagent",
];

/// The tools of Vibe's own that its model calls by a bare name.
const RESERVED_DIRECT_NAMES: [&str; 11] = [
    "bash",
    "read_file",
    "write_file",
    "edit",
    "wait",
    "sleep",
    "skill",
    "run_typescript",
    "search_tool_functions",
    "todo",
    "unified_harness_scratchpad",
];

/// Why Vibe would refuse a tool of this name, if it would. `is_direct` says whether the model is to
/// know the tool by its bare name.
pub(crate) fn objection(namespace: &str, name: &str, is_direct: bool) -> Option<String> {
    for word in [namespace, name] {
        let legal = legal_name(word);
        if legal != word {
            return Some(format!(
                "{word:?} is not a legal name: \
                 use ASCII letters, digits, _ and $, and no digit first, as in {legal:?}"
            ));
        }
    }

    if RESERVED_NAMESPACES.contains(&namespace) {
        return Some(format!(
            "the namespace {namespace:?} is reserved by the agent"
        ));
    }
    if is_direct && RESERVED_DIRECT_NAMES.contains(&name) {
        return Some(format!("the direct name {name:?} is reserved by the agent"));
    }
    None
}

/// The nearest name that Vibe accepts.
pub(crate) fn legal_name(name: &str) -> String {
    let mut legal = String::new();

    let starts_with_digit = name.starts_with(|first: char| first.is_ascii_digit());
    if name.is_empty() || starts_with_digit {
        legal.push('_');
    }

    for character in name.chars() {
        let is_allowed = character.is_ascii_alphanumeric() || character == '$';
        legal.push(if is_allowed { character } else { '_' });
    }
    legal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_changed_no_more_than_it_must_be() {
        assert_eq!(legal_name("a_B$1"), "a_B$1");
        assert_eq!(legal_name("1a-é"), "_1a__");
        assert_eq!(legal_name(""), "_");
    }

    #[test]
    fn a_name_of_vibes_own_is_refused_only_to_a_direct_tool() {
        assert_eq!(objection("shop", "bash", false), None);
        assert_eq!(
            objection("shop", "bash", true).unwrap(),
            r#"the direct name "bash" is reserved by the agent"#
        );
    }
}
