//! Finds the paths by which a file names other parts of the crate, in whatever form it does that.

use super::source::{Source, inside, is_block, is_mark};
use proc_macro2::TokenTree;

pub struct Use {
    /// From the crate's root, if it names something of ours. A glob is the module that it opens.
    pub path: Vec<String>,
    /// The name that a `use` gives it, by which a re-export is found.
    pub name: String,
}

pub fn uses_of(source: &Source) -> Vec<Use> {
    let mut uses = Vec::new();
    scan(&source.tokens, &source.module, &mut uses);
    uses
}

fn scan(tokens: &[TokenTree], module: &[String], uses: &mut Vec<Use>) {
    let mut at = 0;
    while at < tokens.len() {
        let word = tokens[at].to_string();
        let rest = &tokens[at + 1..];
        at += 1;

        if let TokenTree::Group(group) = &tokens[at - 1] {
            scan(&inside(group), module, uses);
        } else if word == "pub" && matches!(rest.first(), Some(TokenTree::Group(_))) {
            // `pub(in crate::folder)` imports nothing.
            at += 1;
        } else if word == "mod"
            && let [name, body @ TokenTree::Group(group), ..] = rest
            && is_block(body)
        {
            // `super` means something else in there.
            scan(
                &inside(group),
                &[module, &[name.to_string()]].concat(),
                uses,
            );
            at += 2;
        } else if word == "use" && !rest.first().is_some_and(|next| is_mark(next, '<')) {
            let length = rest.iter().position(|token| is_mark(token, ';')).unwrap();
            expand(&rest[..length], module.to_vec(), uses);
            at += length;
        } else if ["crate", "super"].contains(&word.as_str()) && path_length(rest) > 0 {
            let length = path_length(rest);
            expand(&tokens[at - 1..at + length], module.to_vec(), uses);
            at += length;
        }
    }
}

/// How many of the tokens go on with a path, as `::name` each time.
fn path_length(tokens: &[TokenTree]) -> usize {
    let is_step = |step: &&[TokenTree]| match step {
        [first, second, TokenTree::Ident(_)] => is_mark(first, ':') && is_mark(second, ':'),
        _ => false,
    };
    3 * tokens.chunks(3).take_while(is_step).count()
}

/// Adds each leaf of a `use` tree. `path` is where the tree starts.
fn expand(tree: &[TokenTree], mut path: Vec<String>, uses: &mut Vec<Use>) {
    let mut alias = None;
    let mut tokens = tree.iter();

    while let Some(token) = tokens.next() {
        if let TokenTree::Group(list) = token {
            let list = inside(list);
            for branch in list.split(|token| is_mark(token, ',')) {
                if !branch.is_empty() {
                    expand(branch, path.clone(), uses);
                }
            }
            return;
        }

        match token.to_string().as_str() {
            ":" | "*" | "self" => {}
            "crate" => path.clear(),
            "super" => path.truncate(path.len() - 1),
            "as" => alias = tokens.next().map(TokenTree::to_string),
            name => path.push(name.into()),
        }
    }

    let name = alias.or(path.last().cloned()).unwrap_or_default();
    uses.push(Use { path, name });
}

#[test]
fn every_form_of_naming_another_module_is_seen() {
    let text = r#"
        use crate::a::A;
        pub(crate) use crate::{b::{self, B as Renamed}, c::*,};
        use super::super::d;
        use {super::sibling::E, crate::f};
        // use crate::in_a_comment;
        pub(in crate::visibility) fn body() -> impl Sized + use<> {
            use crate::g::G;
            let text: &str = "crate::in_a_string";
            json!({"key": crate::h::make::<u8>(super::i::I)})
        }
        mod inner { use super::super::j::J; }
        macro_rules! made { () => { $crate::k::K }; }
        #[cfg(test)]
        mod tests { use crate::in_a_test; }
        use crate::after_the_tests;
    "#;

    let uses = uses_of(&Source::new("folder/file.rs", text));
    let paths: Vec<_> = uses.iter().map(|used| used.path.join("::")).collect();
    assert_eq!(
        paths.join(" "),
        "a::A b b::B c d folder::sibling::E f g::G h::make folder::i::I folder::j::J k::K \
         after_the_tests"
    );
    assert_eq!(uses[2].name, "Renamed");
}
