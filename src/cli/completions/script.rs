//! Each shell's script, and the answers that it reads.
//!
//! An answer's first line is `words`, `paths`, `folders` or `programs`. After `words` comes a line
//! for each. The shell finds the others itself, and so quotes them by its own rules.

use super::offer::{Offer, Word, offer};
use crate::cli::args::Args;
use crate::cli::exit::Exit;
use crate::cli::printing::stdout::print_lines;
use crate::cli::syntax::Syntax;
use crate::error::Result;

struct Shell {
    script: &'static str,
    /// What stands between a word and its meaning, if the shell can show one.
    separator: Option<char>,
}

const BASH: Shell = Shell {
    script: include_str!("agent-socket.bash"),
    separator: None,
};
const ZSH: Shell = Shell {
    script: include_str!("agent-socket.zsh"),
    separator: Some(':'),
};
const FISH: Shell = Shell {
    script: include_str!("agent-socket.fish"),
    separator: Some('\t'),
};

pub(in crate::cli) fn main(args: &Args, subcommands: &[&'static Syntax]) -> Result<Exit> {
    let shell = match args.action()?.name {
        "bash" => BASH,
        "zsh" => ZSH,
        _ => FISH,
    };

    let mut typed = Vec::new();
    for word in args.rest.iter().skip(1) {
        typed.push(word.to_string_lossy().into_owned());
    }

    match typed.split_last() {
        Some((last, earlier)) if args.has("--offer") => {
            print_lines(&[shell.answer(offer(subcommands, earlier, last))])?;
        }
        None if args.has("--offer") => return Err(args.mistake("--offer needs a word")),
        Some(_) => return Err(args.mistake("completions takes one shell")),
        None => print_lines(&[shell.script.trim_end().into()])?,
    }
    Ok(Exit::FINISHED)
}

impl Shell {
    fn answer(&self, offer: Offer) -> String {
        let words = match offer {
            Offer::Words(words) => words,
            Offer::Paths => return "paths".into(),
            Offer::Folders => return "folders".into(),
            Offer::Programs => return "programs".into(),
        };

        let mut answer = String::from("words");
        for Word { text, meaning } in words {
            answer += &format!("\n{text}");
            if let Some(separator) = self.separator.filter(|_| !meaning.is_empty()) {
                answer += &format!("{separator}{meaning}");
            }
        }
        answer
    }
}
