//! Folders import only what `docs/architecture.md` says they may, and no files import in a circle.

use super::source::{Source, read};
use super::uses::{Use, uses_of};
use std::collections::{BTreeMap, BTreeSet};

type Module = Vec<String>;

/// For each folder, or file at the top of `src`, the others that it may import.
type Allowed = BTreeMap<String, BTreeSet<String>>;

/// Every file of a crate, with what it names.
struct Crate(BTreeMap<Module, Vec<Use>>);

impl Crate {
    fn new(sources: &[Source]) -> Self {
        let files = sources
            .iter()
            .map(|source| (source.module.clone(), uses_of(source)));
        Self(files.collect())
    }

    /// The longest start of the path that is a file's module, and the name after it.
    fn split<'a>(&self, path: &'a [String]) -> (&'a [String], Option<&'a String>) {
        let mut length = path.len();
        while length > 0 && !self.0.contains_key(&path[..length]) {
            length -= 1;
        }
        (&path[..length], path.get(length))
    }

    /// Where the path leads, if it ends in a name that its module only re-exports.
    fn re_export(&self, path: &[String]) -> Option<&[String]> {
        let (module, name) = self.split(path);
        let found = self.0[module]
            .iter()
            .find(|used| Some(&used.name) == name)?;
        (found.path != path).then_some(&found.path)
    }

    /// The file that defines what the path names.
    fn file_of(&self, path: &[String]) -> Module {
        match self.re_export(path) {
            Some(onward) => self.file_of(onward),
            None => self.split(path).0.to_vec(),
        }
    }

    /// The folder that the path goes through. The root's re-exports must not hide that.
    fn folder_of(&self, path: &[String]) -> String {
        match (self.split(path).0.first(), self.re_export(path)) {
            (Some(folder), _) => folder.clone(),
            (None, Some(onward)) => self.folder_of(onward),
            (None, None) => "the crate's root".into(),
        }
    }

    fn forbidden_imports(&self, allowed: &Allowed) -> BTreeSet<String> {
        let mut forbidden = BTreeSet::new();
        for (module, uses) in &self.0 {
            let Some(own) = module.first() else { continue };
            let Some(may_import) = allowed.get(own) else {
                forbidden.insert(format!("{own} has no row"));
                continue;
            };

            for used in uses {
                let folder = self.folder_of(&used.path);
                if folder != *own && !may_import.contains(&folder) {
                    forbidden.insert(format!("{} imports {folder}", module.join("/")));
                }
            }
        }
        forbidden
    }

    /// The files that this one needs. A folder's own module needs all that lie in it.
    fn needs(&self, module: &Module) -> BTreeSet<Module> {
        let imported = self.0[module].iter().map(|used| self.file_of(&used.path));
        let below = self
            .0
            .keys()
            .filter(|other| other.starts_with(module))
            .cloned();
        imported
            .chain(below)
            .filter(|other| other != module)
            .collect()
    }

    /// The files that lie on a circle, or between two.
    fn files_in_circles(&self) -> Vec<String> {
        let mut left: BTreeMap<_, _> = self
            .0
            .keys()
            .map(|file| (file.clone(), self.needs(file)))
            .collect();

        // A file on a circle both needs one that is left, and is needed by one.
        loop {
            let before = left.clone();
            left.retain(|file, needs| {
                let is_needed = before.values().any(|needs| needs.contains(file));
                is_needed && needs.iter().any(|needed| before.contains_key(needed))
            });
            if left.len() == before.len() {
                return left.keys().map(|file| file.join("/")).collect();
            }
        }
    }
}

/// The names between backticks in a cell of a table.
fn names_in(cell: &str) -> Vec<String> {
    let quoted = cell.split('`').skip(1).step_by(2);
    quoted
        .map(|name| name.trim_end_matches('/').to_owned())
        .collect()
}

/// The page's table of folders. Its first row is `sys/` and its second the base, which every later
/// row may import. A row may name only rows above it, so the folders cannot form a circle.
fn documented_imports() -> Allowed {
    let page = read("docs/architecture.md");
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| Folder |"))
        .skip(2);

    let mut allowed = Allowed::new();
    let mut for_all = BTreeSet::new();
    for (index, row) in table.take_while(|line| line.starts_with('|')).enumerate() {
        let cells: Vec<_> = row.trim_matches('|').split('|').collect();
        let folders = names_in(cells[0]);
        let imports = names_in(cells[cells.len() - 1]);
        for import in &imports {
            assert!(
                allowed.contains_key(import),
                "{import} is not above {folders:?}"
            );
        }

        if index < 2 {
            for_all.extend(folders.clone());
        }
        for folder in folders {
            allowed.insert(folder, for_all.iter().chain(&imports).cloned().collect());
        }
    }
    allowed
}

#[test]
fn folders_import_only_what_the_architecture_page_allows() {
    let forbidden = Crate::new(&Source::all()).forbidden_imports(&documented_imports());
    assert_eq!(forbidden, BTreeSet::new());
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(Crate::new(&Source::all()).files_in_circles(), [""; 0]);
}

/// A crate in which `top` may import `low`, and `low/a.rs` has the given text.
fn sample(low_a: &str) -> Crate {
    let files = [
        ("lib.rs", "pub use top::Top;"),
        ("top.rs", "use crate::low::B; pub struct Top;"),
        ("low/mod.rs", "pub use b::B;"),
        ("low/a.rs", low_a),
        ("low/b.rs", "use super::a::A; pub struct B;"),
    ];
    Crate::new(&files.map(|(path, text)| Source::new(path, text)))
}

#[test]
fn an_import_upwards_is_found_in_any_form() {
    let allowed = Allowed::from([
        ("low".into(), BTreeSet::new()),
        ("top".into(), BTreeSet::from(["low".into()])),
    ]);
    assert_eq!(
        sample("use std::fs;").forbidden_imports(&allowed),
        BTreeSet::new()
    );

    for text in [
        "use crate::{top::Top};",
        "use crate::Top;",
        "use super::super::top::*;",
    ] {
        let expected = BTreeSet::from(["low/a imports top".into()]);
        assert_eq!(sample(text).forbidden_imports(&allowed), expected, "{text}");
    }
}

#[test]
fn a_circle_is_found_behind_a_re_export_too() {
    assert_eq!(sample("use std::fs;").files_in_circles(), [""; 0]);

    for text in ["use super::b::B;", "use super::B;", "use crate::low::B;"] {
        assert_eq!(
            sample(text).files_in_circles(),
            ["low/a", "low/b"],
            "{text}"
        );
    }
}
