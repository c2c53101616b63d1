//! The dependency list, the import directions, and the facts that the docs give an auditor.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn files(folder: &str, ending: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))
        .unwrap()
        .map(|entry| Path::new(folder).join(entry.unwrap().file_name()));
    let below = |path: PathBuf| {
        if path.extension().is_none() && Path::new(env!("CARGO_MANIFEST_DIR")).join(&path).is_dir()
        {
            files(path.to_str().unwrap(), ending)
        } else {
            vec![path]
        }
    };
    entries
        .flat_map(below)
        .filter(|path| path.to_str().unwrap().ends_with(ending))
        .collect()
}

/// Each source file's module, and its code without comments and tests.
fn sources() -> impl Iterator<Item = (String, String)> {
    files("src", ".rs").into_iter().map(|path| {
        let text = read(&path);
        let code = text
            .lines()
            .take_while(|line| !["#[cfg(test)]", "#[test]"].contains(line))
            .filter(|line| !line.trim().starts_with("//"));
        (
            path.iter()
                .nth(1)
                .unwrap()
                .to_str()
                .unwrap()
                .trim_end_matches(".rs")
                .to_owned(),
            code.collect::<Vec<_>>().join("\n"),
        )
    })
}

#[test]
fn there_are_five_dependencies_and_no_async() {
    let manifest = read("Cargo.toml");
    let sections = manifest.split("\n[").filter(|section| {
        section.starts_with("dependencies")
            || section.starts_with("build-dep")
            || section.starts_with("target")
    });
    let names: Vec<_> = sections
        .flat_map(|section| {
            section
                .lines()
                .filter_map(|line| line.split([' ', ']']).next()?.rsplit('.').next())
        })
        .collect();
    let names: BTreeSet<_> = names
        .into_iter()
        .filter(|name| !["", "dependencies", "version", "features"].contains(name))
        .collect();
    assert_eq!(
        names,
        BTreeSet::from(["base64", "crossbeam-channel", "libc", "serde", "serde_json"])
    );
    assert!(sources().all(|(_, code)| !code.contains("async ") && !code.contains(".await")));
}

#[test]
fn modules_import_only_downwards() {
    // Any module but `sys` may also use `error`, `call`, `stream` and `sys`.
    let allowed = |module: &str| match module {
        "jail" | "view" => "plan",
        "process" => "plan jail",
        "net" => "plan process",
        "sandbox" => "plan process view net",
        "tools" => "process protocol",
        "host" => "journal net plan process sandbox tools",
        "vibe" | "agents" => "host journal net plan process protocol sandbox tools",
        "control" => "host net",
        _ => "",
    };
    for (module, code) in
        sources().filter(|(module, _)| !["cli", "lib", "main"].contains(&module.as_str()))
    {
        for used in code
            .split("crate::")
            .skip(1)
            .map(|rest| rest.split(|it: char| !it.is_alphanumeric()).next().unwrap())
        {
            let is_base = module != "sys"
                && [
                    "error", "call", "action", "outcome", "sha256", "shell", "stream", "sys",
                ]
                .contains(&used);
            // The public types are also reached by their names at the root.
            let is_public =
                module == "agents" && (used.is_empty() || used.starts_with(char::is_uppercase));
            assert!(
                used == module
                    || is_public
                    || is_base
                    || !used.is_empty() && allowed(&module).split(' ').any(|it| it == used),
                "{module} uses crate::{used}"
            );
        }
    }
}

#[test]
fn unsafe_and_libc_stay_in_sys_and_the_docs_count_the_blocks() {
    assert!(sources().all(|(module, code)| module == "sys"
        || !(code.contains("libc::") || code.contains("unsafe {") || code.contains("unsafe fn"))));
    let blocks: usize = sources()
        .map(|(_, code)| code.matches("unsafe {").count())
        .sum();
    assert!(
        read("docs/security.md").contains(&format!("{blocks} `unsafe` blocks")),
        "there are {blocks}"
    );
}

#[test]
fn every_test_that_the_security_page_names_exists() {
    let tests: String = files("tests/suite", ".rs").into_iter().map(read).collect();
    let page = read("docs/security.md");
    let named: Vec<_> = page
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(|word| {
            word.matches('_').count() >= 4 && !word.starts_with("test_") && !word.contains(' ')
        })
        .collect();
    assert!(named.len() > 15);
    named
        .iter()
        .for_each(|name| assert!(tests.contains(&format!("fn {name}(")), "{name}"));
}
