//! Parses the text of a config file as git does, in bytes.

use std::iter::Peekable;
use std::slice::Iter;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const BACKSPACE: u8 = 8;
/// Each key repeats its section's header, so a small file can stand for very long keys.
const MAX_BYTES_IN_KEYS: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Setting {
    /// As `git config --list` prints it: in lower case, but for a quoted subsection.
    pub(super) key: Vec<u8>,
    /// `None` for a key that stands alone, which means true.
    pub(super) value: Option<Vec<u8>>,
}

/// What becomes of an unquoted tab or carriage return within a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Blanks {
    /// From git 2.45.
    Kept,
    /// In earlier versions.
    MadeSpaces,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    BadLine(usize),
    KeysTooLong,
}

pub(super) struct Parsed {
    /// Those before the fault, if there is one.
    pub(super) settings: Vec<Setting>,
    pub(super) fault: Option<Fault>,
}

pub(super) fn parse(text: &[u8], blanks: Blanks) -> Parsed {
    let text = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text);
    let mut parser = Parser {
        rest: text.iter().peekable(),
        line: 1,
        blanks,
    };

    let mut settings = Vec::new();
    let fault = parser.read_settings(&mut settings).err();
    Parsed { settings, fault }
}

/// Git holds its texts as C strings.
pub(super) fn before_nul(text: &[u8]) -> &[u8] {
    text.split(|&byte| byte == 0).next().unwrap_or_default()
}

struct Parser<'a> {
    rest: Peekable<Iter<'a, u8>>,
    line: usize,
    blanks: Blanks,
}

impl Parser<'_> {
    fn read_settings(&mut self, settings: &mut Vec<Setting>) -> Result<(), Fault> {
        let mut section = Vec::new();
        let mut bytes_in_keys = 0;

        while self.rest.peek().is_some() {
            let bad_line = Fault::BadLine(self.line);
            match self.next() {
                b'\n' | b' ' | b'\t' | b'\r' => {}
                b'#' | b';' => self.skip_line(),
                b'[' => section = self.read_header().ok_or(bad_line)?,
                first if first.is_ascii_alphabetic() => {
                    bytes_in_keys += section.len();
                    if bytes_in_keys > MAX_BYTES_IN_KEYS {
                        return Err(Fault::KeysTooLong);
                    }
                    settings.push(self.read_setting(&section, first).ok_or(bad_line)?);
                }
                _ => return Err(bad_line),
            }
        }
        Ok(())
    }

    /// The next byte. Both CR LF and the end of the text are given as a newline.
    fn next(&mut self) -> u8 {
        let mut byte = self.rest.next().copied().unwrap_or(b'\n');
        if byte == b'\r' && self.rest.next_if_eq(&&b'\n').is_some() {
            byte = b'\n';
        }

        if byte == b'\n' {
            self.line += 1;
        }
        byte
    }

    fn skip_line(&mut self) {
        while self.next() != b'\n' {}
    }

    /// Reads what follows a `[`. Returns what the section's keys begin with, such as `core.`.
    fn read_header(&mut self) -> Option<Vec<u8>> {
        let mut section = Vec::new();
        let mut byte = self.next();
        while is_in_names(byte) || byte == b'.' {
            section.push(byte.to_ascii_lowercase());
            byte = self.next();
        }

        if is_blank(byte) {
            section.push(b'.');
            section.extend(self.read_subsection()?);
            byte = self.next();
        }
        if byte != b']' || section.is_empty() {
            return None;
        }

        section.push(b'.');
        Some(section)
    }

    fn read_subsection(&mut self) -> Option<Vec<u8>> {
        let mut opening = self.next();
        while is_blank(opening) {
            opening = self.next();
        }
        if opening != b'"' {
            return None;
        }

        let mut name = Vec::new();
        loop {
            let byte = match self.next() {
                b'"' => return Some(name),
                b'\\' => self.next(),
                byte => byte,
            };
            if byte == b'\n' {
                return None;
            }
            name.push(byte);
        }
    }

    fn read_setting(&mut self, section: &[u8], first: u8) -> Option<Setting> {
        let mut key = section.to_vec();
        let mut byte = first;
        while is_in_names(byte) {
            key.push(byte.to_ascii_lowercase());
            byte = self.next();
        }
        while byte == b' ' || byte == b'\t' {
            byte = self.next();
        }

        let value = match byte {
            b'\n' => None,
            b'=' => Some(before_nul(&self.read_value()?).to_vec()),
            _ => return None,
        };
        let key = before_nul(&key).to_vec();
        Some(Setting { key, value })
    }

    fn read_value(&mut self) -> Option<Vec<u8>> {
        let mut value = Vec::new();
        // Unquoted blanks count only between other things, so they wait here.
        let mut waiting = Vec::new();
        let mut is_quoted = false;

        loop {
            let byte = self.next();
            match byte {
                b'\n' if is_quoted => return None,
                b'\n' => return Some(value),
                b'#' | b';' if !is_quoted => {
                    self.skip_line();
                    return Some(value);
                }
                _ if is_blank(byte) && !is_quoted => {
                    if !value.is_empty() {
                        waiting.push(self.spell_blank(byte));
                    }
                    continue;
                }
                _ => value.append(&mut waiting),
            }

            match byte {
                b'"' => is_quoted = !is_quoted,
                b'\\' => self.read_escape(&mut value)?,
                _ => value.push(byte),
            }
        }
    }

    fn read_escape(&mut self, value: &mut Vec<u8>) -> Option<()> {
        match self.next() {
            // The value goes on in the next line.
            b'\n' => {}
            b't' => value.push(b'\t'),
            b'n' => value.push(b'\n'),
            b'b' => value.push(BACKSPACE),
            byte @ (b'\\' | b'"') => value.push(byte),
            _ => return None,
        }
        Some(())
    }

    fn spell_blank(&self, blank: u8) -> u8 {
        match self.blanks {
            Blanks::Kept => blank,
            Blanks::MadeSpaces => b' ',
        }
    }
}

fn is_in_names(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

#[cfg(test)]
mod tests;
