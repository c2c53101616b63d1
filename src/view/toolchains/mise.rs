//! Takes the choice of versions out of mise's global config. The rest of it may hold tokens.

use super::toml::{self, Entry, Value, unquoted};

/// The options that find a tool once it is installed. Others, such as `install_env`, `url` and
/// `postinstall`, serve to install it, and may hold tokens too.
const HARMLESS_OPTIONS: [&str; 9] = [
    "version",
    "prefix",
    "ref",
    "path",
    "os",
    "bin",
    "bin_path",
    "exe",
    "filter_bins",
];

/// A config with only the `[tools]` of this one. `None` if this one is not TOML.
pub(super) fn tools_only(config: &str) -> Option<String> {
    let mut copy = String::from("[tools]\n");

    for Entry { key, value } in toml::parse(config)? {
        if let [section, key @ ..] = key.as_slice()
            && unquoted(section) == "tools"
        {
            write_tool(key, &value, &mut copy);
        }
    }
    Some(copy)
}

/// `key` is what follows `tools`.
fn write_tool(key: &[&str], value: &Value, copy: &mut String) {
    match (key, value) {
        ([], Value::Table(tools)) => {
            for tool in tools {
                write_tool(&tool.key, &tool.value, copy);
            }
        }
        ([name], _) => copy.push_str(&format!("{name} = {}\n", written(value))),
        ([name, option @ ..], _) if is_harmless(option) => {
            let option = option.concat();
            copy.push_str(&format!("{name}.{option} = {}\n", written(value)));
        }
        _ => {}
    }
}

fn is_harmless(option: &[&str]) -> bool {
    matches!(option, [name] if HARMLESS_OPTIONS.contains(&unquoted(name)))
}

/// A version, a table of options, or a list of either.
fn written(value: &Value) -> String {
    match value {
        Value::Plain(text) => text.to_string(),
        Value::List(values) => {
            let values: Vec<_> = values.iter().map(written).collect();
            format!("[{}]", values.join(", "))
        }
        Value::Table(options) => {
            let mut kept = Vec::new();
            for Entry { key, value } in options.iter().filter(|it| is_harmless(&it.key)) {
                kept.push(format!("{} = {}", key.concat(), written(value)));
            }
            format!("{{{}}}", kept.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::toolchains::toml_checks;
    use proptest::prelude::*;

    const TRICKY: &str = r#"
        [env]
        A = """é \"""
        [tools]
        secret = "1""""
        B = '''
        [tools]
        secret = '2' '''
        C = [
            ["tools"], # ]
            'secret\',
        ]
        D = 1979-05-27 07:32:00
        [ "tools" ] # secret
        node = "1.2.3" # secret
        "npm:a.b" = ['1', # secret
            {version = "2", install_env = {version = "secret"}},]
        [[watch_files]]
        run = "secret"
        [tools.go]
        version = "3"
        url = "secret"
        [tools.go.install_env]
        version = "secret"
        [toolsets]
        a = "secret"
    "#;

    #[test]
    fn only_the_tools_and_their_harmless_options_are_copied() {
        let expected = "[tools]\nnode = \"1.2.3\"\n\"npm:a.b\" = ['1', {version = \"2\"}]\n\
                        go.version = \"3\"\n";
        assert_eq!(tools_only(TRICKY).unwrap(), expected);
    }

    #[test]
    fn every_way_to_write_a_tool_is_understood() {
        for config in [
            "tools.node = '1'",
            "tools = {node = '1'}\nenv.A = 'secret'",
            "\u{feff}[tools]\r\nnode='1'\r\n",
        ] {
            assert_eq!(tools_only(config).unwrap(), "[tools]\nnode = '1'\n");
        }
    }

    #[test]
    fn what_is_not_toml_is_not_copied() {
        let deep = format!("a = {}", "[".repeat(100_000));
        for config in ["[tools]\na = '1\n[env]\nb = 2'", "[tools", "a =", &deep] {
            assert_eq!(tools_only(config), None);
        }
    }

    #[test]
    fn a_slip_in_a_line_does_not_make_tools_of_another_section() {
        for config in [
            "[tools]\nnode =\n[env]\nA = 'secret'",
            "[tools]\nnode =\x0c\n[env]\nA = 'secret'",
            "[tools]\nnode = # later\n[env]\nA = 'secret'",
            "[env]\nA = 'b' [tools]\nB = 'secret'",
        ] {
            assert_eq!(tools_only(config), None, "{config}");
        }
    }

    #[test]
    fn a_config_that_is_cut_anywhere_gives_no_secret_away() {
        for (end, _) in TRICKY.char_indices() {
            let copy = tools_only(&TRICKY[..end]).unwrap_or_default();
            assert!(!copy.contains("secret"), "{copy}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded() })]

        #[test]
        fn any_copy_holds_only_tools(
            config in r#"\[tools\]\n(a ?= ?(a|os ?=|"a"|'{1,3}|[\[\]{},.#"é\\ \r\n]){0,5}\n){1,2}"#,
        ) {
            toml_checks::toml(config.as_bytes());
        }
    }
}
