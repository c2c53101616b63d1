//! Splits a shell line into its simple commands, for the rules to judge one by one.
//!
//! It is no shell, and expands nothing. A line that wants to hide a command from the rules can.

use super::clock::{Clock, OutOfTime};
use crate::shell::is_variable_name;
use std::str::Chars;

type Found<'a> = &'a mut dyn FnMut(&str) -> Result<(), OutOfTime>;

/// Words that can stand before a command. The last two are what is left over of `"$(`.
const LEADING_WORDS: [&str; 15] = [
    "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!", "time",
    "\"", "$",
];

/// Tells `found` each command, with single spaces between its words, and without comments, leading
/// keywords and leading assignments. It may tell one more than once.
pub(super) fn for_each_command(line: &str, clock: &Clock, found: Found) -> Result<(), OutOfTime> {
    let quotes_were_closed = Splitter::new(Quoting::Honoured).split(line, clock, found)?;

    // The pattern of a `case` can pass for the end of a substitution, and a comment after it for
    // part of a word.
    let may_have_missed_comment = line.contains(")#") && line.contains("case");

    // An apostrophe in a comment or a here-document is no quote, and must not hide what follows it.
    if quotes_were_closed && !line.contains("<<") && !may_have_missed_comment {
        return Ok(());
    }
    Splitter::new(Quoting::Ignored).split(line, clock, found)?;

    // A backtick there is mere text too. It must not cut a later comment short, for a backslash at
    // that comment's end would then join the next line to it.
    if line.contains('`') && line.contains("\\\n") {
        let mut splitter = Splitter::new(Quoting::Ignored);
        splitter.backtick_ends_comment = false;
        splitter.split(line, clock, found)?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Honoured,
    /// Quotes are ordinary characters.
    Ignored,
}

/// What a character is the end of.
#[derive(PartialEq)]
enum Ends {
    Nothing,
    Word,
    Command,
}

struct Splitter {
    quoting: Quoting,
    command: String,
    word: String,
    /// The quote that is open.
    quote: Option<char>,
    /// The parentheses that are open.
    parentheses: Vec<Parenthesis>,
    is_in_backticks: bool,
    /// Whether a comment within backticks ends with them, or only with its line.
    backtick_ends_comment: bool,
    /// The character before this one. Of an escaped one, it is the backslash.
    previous: char,
    /// We end a word at more places than a shell does: for it, `$(a)#` is still one word.
    is_in_shells_word: bool,
}

struct Parenthesis {
    /// The quote that was open outside it.
    outer_quote: Option<char>,
    /// That of a substitution is part of a word, and that of a subshell is not.
    is_in_word: bool,
}

impl Splitter {
    fn new(quoting: Quoting) -> Self {
        Self {
            quoting,
            command: String::new(),
            word: String::new(),
            quote: None,
            parentheses: Vec::new(),
            is_in_backticks: false,
            backtick_ends_comment: true,
            previous: '\n',
            is_in_shells_word: false,
        }
    }

    /// Returns false if the line ends within a quote, so that its last command was not told.
    fn split(mut self, line: &str, clock: &Clock, found: Found) -> Result<bool, OutOfTime> {
        // The newline ends the last command as it does any other. A backslash at the line's end
        // would take one for itself, so there are two.
        let line = format!("{line}\n\n");
        let mut rest = line.chars();

        while let Some(character) = rest.next() {
            clock.step()?;

            let ends = self.take(character, &mut rest);
            self.previous = character;

            if ends != Ends::Nothing {
                self.end_word();
            }
            if ends == Ends::Command && !self.command.is_empty() {
                found(&self.command)?;
                self.command.clear();
            }
        }

        Ok(self.quote.is_none() && self.word.is_empty() && self.command.is_empty())
    }

    fn take(&mut self, character: char, rest: &mut Chars) -> Ends {
        match self.quote {
            None => self.take_unquoted(character, rest),
            Some('"') => self.take_double_quoted(character, rest),
            Some(_) => self.add(character),
        }
    }

    fn take_unquoted(&mut self, character: char, rest: &mut Chars) -> Ends {
        match character {
            '\\' => self.add_escaped(rest),
            ' ' | '\t' => self.separate(Ends::Word),
            ';' | '|' | '\n' => self.separate(Ends::Command),
            '\r' => {
                self.is_in_shells_word = true;
                Ends::Command
            }
            '`' => self.take_backtick(),
            // In `2>&1` it is part of a redirection.
            '&' if !matches!(self.previous, '>' | '<') => self.separate(Ends::Command),
            '#' if !self.is_in_shells_word => self.skip_comment(rest),
            '(' => self.open_parenthesis(),
            ')' => self.close_parenthesis(),
            _ => self.add(character),
        }
    }

    /// Double quotes do not stop a substitution from running.
    fn take_double_quoted(&mut self, character: char, rest: &mut Chars) -> Ends {
        match character {
            '\\' => self.add_escaped(rest),
            '`' => Ends::Command,
            '(' if self.word.ends_with('$') => self.open_parenthesis(),
            _ => self.add(character),
        }
    }

    fn open_parenthesis(&mut self) -> Ends {
        self.parentheses.push(Parenthesis {
            outer_quote: self.quote.take(),
            is_in_word: matches!(self.previous, '$' | '<' | '>'),
        });
        self.separate(Ends::Command)
    }

    /// None is open after the pattern of a `case`.
    fn close_parenthesis(&mut self) -> Ends {
        self.is_in_shells_word = false;
        if let Some(parenthesis) = self.parentheses.pop() {
            self.quote = parenthesis.outer_quote;
            self.is_in_shells_word = parenthesis.is_in_word;
        }
        Ends::Command
    }

    /// After the closing one, the word around the pair goes on.
    fn take_backtick(&mut self) -> Ends {
        self.is_in_shells_word = self.is_in_backticks;
        self.is_in_backticks = !self.is_in_backticks;
        Ends::Command
    }

    fn skip_comment(&mut self, rest: &mut Chars) -> Ends {
        let ends_at_backtick = self.is_in_backticks && self.backtick_ends_comment;
        let end = rest.find(|&it| it == '\n' || (it == '`' && ends_at_backtick));
        match end {
            Some('`') => self.take_backtick(),
            _ => Ends::Command,
        }
    }

    /// Where the shell ends a word too.
    fn separate(&mut self, ends: Ends) -> Ends {
        self.is_in_shells_word = false;
        ends
    }

    fn add_escaped(&mut self, rest: &mut Chars) -> Ends {
        // A backslash before a newline joins the two lines.
        if let Some(escaped) = rest.next()
            && escaped != '\n'
        {
            self.word.extend(['\\', escaped]);
            self.is_in_shells_word = true;
        }
        Ends::Nothing
    }

    /// Quotes stay in the word, as the owner would write them in a pattern.
    fn add(&mut self, character: char) -> Ends {
        let is_quote = self.quoting == Quoting::Honoured && matches!(character, '\'' | '"');
        if is_quote && self.quote.is_none() {
            self.quote = Some(character);
        } else if self.quote == Some(character) {
            self.quote = None;
        }

        self.word.push(character);
        self.is_in_shells_word = true;
        Ends::Nothing
    }

    fn end_word(&mut self) {
        if self.word.is_empty() {
            return;
        }

        if !self.command.is_empty() {
            self.command.push(' ');
            self.command.push_str(&self.word);
        } else if !is_assignment(&self.word) && !LEADING_WORDS.contains(&self.word.as_str()) {
            self.command.push_str(&self.word);
        }
        self.word.clear();
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| is_variable_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commands_of(line: &str) -> Vec<String> {
        let mut found = Vec::new();
        let mut note = |command: &str| {
            found.push(command.to_owned());
            Ok(())
        };
        for_each_command(line, &Clock::endless(), &mut note).unwrap();
        found
    }

    #[track_caller]
    fn assert_commands(line: &str, expected: &[&str]) {
        assert_eq!(commands_of(line), expected);
    }

    #[test]
    fn every_operator_ends_a_command() {
        assert_commands(
            "a;b|c&d\ne\rf && g || (h)",
            &["a", "b", "c", "d", "e", "f", "g", "h"],
        );
    }

    #[test]
    fn quoted_and_escaped_operators_and_redirections_do_not() {
        for line in [
            r#"a 'b; "c' "d| '(e)" \; 2>&1 <&0"#,
            r#"a "b\"; c""#,
            "a b#c",
            r"a '`b` $(c) \'",
        ] {
            assert_commands(line, &[line]);
        }
    }

    #[test]
    fn substitutions_are_commands_in_double_quotes_too() {
        assert_commands("a $(b) `c`", &["a $", "b", "c"]);
        assert_commands(r#"a "$(b 'c') ;" d"#, &[r#"a "$"#, "b 'c'", r#" ;" d"#]);
        assert_commands(r#"a "`b`""#, &[r#"a ""#, "b"]);
    }

    #[test]
    fn spacing_comments_keywords_and_assignments_are_left_out() {
        assert_commands("# it's a comment\n  a \t b \\\n c # d", &["a b c"]);
        assert_commands(
            "if ! A_1=\"x y\" a B=2 then; then { b; } fi",
            &["a B=2 then", "b"],
        );
        assert_commands("a.b=1 c", &["a.b=1 c"]);
    }

    #[test]
    fn a_backslash_at_the_end_hides_nothing() {
        assert_commands(r"a; b c \", &["a", "b c"]);
        assert_commands(r"a; b\", &["a", "b"]);
        assert_commands(r"a; b \\", &["a", r"b \\"]);
    }

    #[test]
    fn an_escaped_angle_bracket_begins_no_redirection() {
        assert_commands(r"a \>& b \<& c", &[r"a \>", r"b \<", "c"]);
        assert_commands(r"a \\>&2", &[r"a \\>&2"]);
    }

    #[test]
    fn a_hash_within_a_word_begins_no_comment() {
        assert_commands("a $(b)#; c", &["a $", "b", "#", "c"]);
        assert_commands("a `b`#; c", &["a", "b", "#", "c"]);
        assert_commands("a\r#; c", &["a", "#", "c"]);
        assert_commands("a $(b)\\\n#; c", &["a $", "b", "#", "c"]);
        assert_commands("a $(b) #; c", &["a $", "b"]);
    }

    #[test]
    fn a_hash_after_a_subshell_a_pattern_or_an_opening_backtick_begins_one() {
        assert_commands("(a)# it's\nb # it's", &["a", "b"]);
        assert_commands("a)# it's\nb # it's", &["a", "b"]);
        assert_commands("a `# it's`; b # it's", &["a", "b"]);
    }

    #[test]
    fn a_comment_after_a_pattern_within_a_substitution_hides_nothing() {
        let found = commands_of("$(case a in a)# it's\nb;; esac) # it's");
        assert!(found.contains(&"b".into()), "{found:?}");
    }

    #[test]
    fn a_backslash_after_a_backtick_in_a_comment_hides_nothing() {
        let after_stray_backtick = "a <<E\n`\nE\n# `b \\\nc \\\nd";
        let after_closing_backtick = "a <<E\nit's\nE\na `# b`; c \\\nd";

        for line in [after_stray_backtick, after_closing_backtick] {
            let found = commands_of(line);
            assert!(found.contains(&"c d".into()), "{found:?}");
        }
    }

    #[test]
    fn a_stray_apostrophe_hides_nothing() {
        assert_commands("a it's; b", &["a it's", "b"]);
        assert_commands(
            "a <<E\n'\nb\n'",
            &["a <<E", "'\nb\n'", "a <<E", "'", "b", "'"],
        );
    }
}
