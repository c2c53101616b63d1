//! The crate's own files, as text and as tokens.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use std::path::{Path, PathBuf};

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(checkout().join(path)).unwrap()
}

/// The Rust files at or below `place`, from the checkout's top.
pub fn rust_files(place: impl AsRef<Path>) -> Vec<PathBuf> {
    let place = place.as_ref();
    if place.extension().is_some_and(|ending| ending == "rs") {
        return vec![place.into()];
    }
    if checkout().join(place).is_file() {
        return Vec::new();
    }

    let mut files = Vec::new();
    for entry in std::fs::read_dir(checkout().join(place)).unwrap() {
        files.extend(rust_files(place.join(entry.unwrap().file_name())));
    }
    files
}

/// Whether only unit tests are compiled from the file: its parent module says so, or is such a file.
pub fn is_test_file(path: &Path) -> bool {
    let mut module = path.with_extension("");
    if module.ends_with("mod") {
        module.pop();
    }
    let name = module.file_name().unwrap().to_str().unwrap();
    let folder = module.parent().unwrap();

    let parents = [folder.join("mod.rs"), folder.with_extension("rs")];
    let Some(parent) = parents.iter().find(|file| checkout().join(file).is_file()) else {
        return false;
    };

    let declarations = read(parent).replace("pub(crate) ", "");
    declarations.contains(&format!("#[cfg(test)]\nmod {name};")) || is_test_file(parent)
}

/// A file's code, without its comments and its unit tests.
pub struct Source {
    /// Its module's path from the crate's root, which is empty for `lib.rs`.
    pub module: Vec<String>,
    pub tokens: Vec<TokenTree>,
}

impl Source {
    /// `path` starts below `src`.
    pub fn new(path: &str, text: &str) -> Self {
        let parts = path.trim_end_matches(".rs").split('/');
        let names = parts.filter(|part| !["lib", "mod"].contains(part));
        Self {
            module: names.map(String::from).collect(),
            tokens: without_tests(text.parse().unwrap()),
        }
    }

    /// Every file of the library.
    pub fn all() -> Vec<Self> {
        let mut sources = Vec::new();
        for path in rust_files("src") {
            if !is_test_file(&path) && !path.ends_with("src/main.rs") {
                let below_src = path.strip_prefix("src").unwrap().to_str().unwrap();
                sources.push(Self::new(below_src, &read(&path)));
            }
        }
        sources
    }

    /// How often the keyword or name occurs directly before a token that `is_next` accepts.
    pub fn count(&self, word: &str, is_next: fn(Option<&TokenTree>) -> bool) -> usize {
        count_in(&self.tokens, word, is_next)
    }
}

fn count_in(tokens: &[TokenTree], word: &str, is_next: fn(Option<&TokenTree>) -> bool) -> usize {
    let mut count = 0;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => count += count_in(&inside(group), word, is_next),
            TokenTree::Ident(name) if name == word && is_next(tokens.get(at + 1)) => count += 1,
            _ => {}
        }
    }
    count
}

pub fn inside(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

pub fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

pub fn is_mark(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(mark) if mark.as_char() == wanted)
}

/// Leaves out each item behind `#[cfg(test)]`. An item ends with a block or a semicolon.
fn without_tests(stream: TokenStream) -> Vec<TokenTree> {
    let mut kept = Vec::new();
    let mut tokens = stream.into_iter();

    while let Some(token) = tokens.next() {
        if token.to_string().replace(' ', "") == "[cfg(test)]" {
            tokens.find(|token| is_block(token) || is_mark(token, ';'));
        } else {
            kept.push(token);
        }
    }
    kept
}
