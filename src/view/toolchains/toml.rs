//! Reads the structure of a TOML file. Values stay as they are written, to be written out again.
//!
//! It accepts more than TOML does. What matters is that it never takes part of a string or a comment
//! for a key, nor a section's head for anything else.

/// How deep lists and tables may lie in each other.
const MAX_DEPTH: usize = 16;

pub(super) struct Entry<'a> {
    /// The parts of its key, with their quotes.
    pub(super) key: Vec<&'a str>,
    pub(super) value: Value<'a>,
}

pub(super) enum Value<'a> {
    /// A string with its quotes, or a number or the like.
    Plain(&'a str),
    List(Vec<Value<'a>>),
    Table(Vec<Entry<'a>>),
}

/// Each key begins with its section's. Sections of the form `[[name]]` are left out.
pub(super) fn parse(text: &str) -> Option<Vec<Entry<'_>>> {
    let rest = text.trim_start_matches('\u{feff}');
    let mut parser = Parser { rest };
    let mut entries = Vec::new();
    let mut section = Some(Vec::new());

    while !parser.is_at_end() {
        if parser.take("[[") {
            parser.key_before("]]")?;
            section = None;
        } else if parser.take("[") {
            section = Some(parser.key_before("]")?);
        } else {
            let Entry { key, value } = parser.entry(0)?;
            if let Some(section) = &section {
                let key = [section.as_slice(), &key].concat();
                entries.push(Entry { key, value });
            }
        }

        if !parser.is_at_line_end() {
            return None;
        }
    }
    Some(entries)
}

pub(super) fn unquoted(key_part: &str) -> &str {
    key_part.trim_matches(['"', '\''])
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn skip_blanks_and_comments(&mut self) {
        self.rest = self.rest.trim_ascii_start();
        while self.rest.starts_with('#') {
            let (_, next_line) = self.rest.split_once('\n').unwrap_or_default();
            self.rest = next_line.trim_ascii_start();
        }
    }

    fn is_at_end(&mut self) -> bool {
        self.skip_blanks_and_comments();
        self.rest.is_empty()
    }

    fn is_at_line_end(&self) -> bool {
        // Every blank that `skip_blanks_and_comments` would pass over.
        let is_blank = |letter: char| letter.is_ascii_whitespace() && letter != '\n';
        let rest = self.rest.trim_start_matches(is_blank);
        rest.is_empty() || rest.starts_with(['\n', '#'])
    }

    /// Moves past the mark, if that comes next.
    fn take(&mut self, mark: &str) -> bool {
        self.skip_blanks_and_comments();
        let after = self.rest.strip_prefix(mark);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn key_before(&mut self, mark: &str) -> Option<Vec<&'a str>> {
        let mut key = Vec::new();
        while key.len() < MAX_DEPTH {
            key.push(
                self.word(|letter| !letter.is_ascii_alphanumeric() && !"-_".contains(letter))?,
            );
            if !self.take(".") {
                return self.take(mark).then_some(key);
            }
        }
        None
    }

    fn entry(&mut self, depth: usize) -> Option<Entry<'a>> {
        let key = self.key_before("=")?;

        // If the value is missing, a `[section]` in the next line would pass for a list.
        if self.is_at_line_end() {
            return None;
        }
        let value = self.value(depth)?;
        Some(Entry { key, value })
    }

    fn value(&mut self, depth: usize) -> Option<Value<'a>> {
        if depth == MAX_DEPTH {
            return None;
        }

        if self.take("[") {
            let mut values = Vec::new();
            while !self.take("]") {
                values.push(self.value(depth + 1)?);
                self.take(",");
            }
            return Some(Value::List(values));
        }

        if self.take("{") {
            let mut entries = Vec::new();
            while !self.take("}") {
                entries.push(self.entry(depth + 1)?);
                self.take(",");
            }
            return Some(Value::Table(entries));
        }

        // A date may hold a space.
        let word = self.word(|letter| "\n#,]}\"'=".contains(letter))?;
        Some(Value::Plain(word.trim_ascii_end()))
    }

    /// A string, or else the letters up to one that ends a word.
    fn word(&mut self, is_end: impl Fn(char) -> bool) -> Option<&'a str> {
        self.skip_blanks_and_comments();
        let mut quotes = ["\"\"\"", "'''", "\"", "'"].into_iter();

        let length = match quotes.find(|quote| self.rest.starts_with(quote)) {
            Some(quote) => string_length(self.rest.as_bytes(), quote.as_bytes())?,
            None => self.rest.find(is_end).unwrap_or(self.rest.len()),
        };
        let (word, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        (!word.is_empty()).then_some(word)
    }
}

/// The length of the string that the text begins with, with its quotes.
fn string_length(text: &[u8], quote: &[u8]) -> Option<usize> {
    let has_escapes = quote.starts_with(b"\"");
    let is_multiline = quote.len() > 1;

    let mut at = quote.len();
    while !text.get(at..)?.starts_with(quote) {
        at += match text.get(at)? {
            b'\n' if !is_multiline => return None,
            b'\\' if has_escapes => 2,
            _ => 1,
        };
    }

    // Such a string may end with quotes of its own, before the three that close it.
    while is_multiline && text.get(at + 1..)?.starts_with(quote) {
        at += 1;
    }
    Some(at + quote.len())
}
