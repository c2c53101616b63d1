//! Takes a key out of what goes into the sandbox. An upstream may quote it, as in an error's message.

use crate::stream::Finder;
use std::io::{self, Write};

/// What the agent sees in place of the key.
const BLANKED_KEY: &[u8] = b"[secret]";
/// A shorter key, such as `ollama`, is no secret, and may be a word of the reply.
const MIN_SECRET_BYTES: usize = 8;
/// Many keys start so, and a reply may well speak of that.
const PUBLIC_PREFIXES: [&str; 6] = [
    "sk-proj-",
    "sk-svcacct-",
    "sk-admin-",
    "sk-ant-api03-",
    "sk-ant-oat01-",
    "sk-or-v1-",
];

/// The ways in which a reply may write the key, and then the parts of it that every way shares.
pub(super) struct Spellings(Vec<String>);

impl Spellings {
    pub(super) fn of(key: &str) -> Self {
        if key.len() < MIN_SECRET_BYTES {
            return Self(Vec::new());
        }

        let in_json = key.replace('\\', r"\\").replace('"', r#"\""#);
        let in_json_with_escaped_slashes = in_json.replace('/', r"\/");

        let whole = [
            key,
            &in_json,
            &in_json_with_escaped_slashes,
            &percent_encoded(key),
        ];

        // The runs come last, so that a key in one of the other spellings is blanked whole.
        let mut spellings = Vec::new();
        for spelling in whole.into_iter().chain(unreserved_runs(key)) {
            if !spellings.iter().any(|known| known == spelling) {
                spellings.push(spelling.to_owned());
            }
        }
        Self(spellings)
    }

    /// A whole text, without the key.
    pub(super) fn blank(&self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut blanker = Blanker::new(self, Vec::new());
        blanker.write_all(bytes)?;
        blanker.finish()
    }
}

/// Encoders differ in which of the other characters they escape, and how, but leave these alone.
/// The longest comes first, since it may hold a shorter one.
fn unreserved_runs(key: &str) -> Vec<&str> {
    let mut runs = Vec::<&str>::new();
    for run in key.split(|character| !is_unreserved(character)) {
        if run.len() >= MIN_SECRET_BYTES && !PUBLIC_PREFIXES.contains(&run) {
            let place = runs.partition_point(|other| other.len() >= run.len());
            runs.insert(place, run);
        }
    }
    runs
}

/// As RFC 3986 has it.
fn is_unreserved(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-._~".contains(character)
}

fn percent_encoded(key: &str) -> String {
    let mut text = String::new();
    for byte in key.bytes() {
        if is_unreserved(char::from(byte)) {
            text.push(char::from(byte));
        } else {
            text.push_str(&format!("%{byte:02X}"));
        }
    }
    text
}

/// Passes a stream on without the key, however the stream is cut.
pub(super) struct Blanker<'a, W> {
    /// One for each spelling. The bytes go through each in turn.
    finders: Vec<Finder<'a>>,
    to: W,
}

impl<'a, W: Write> Blanker<'a, W> {
    pub(super) fn new(spellings: &'a Spellings, to: W) -> Self {
        let finders = spellings.0.iter().map(|text| Finder::new(text.as_bytes()));
        Self {
            finders: finders.collect(),
            to,
        }
    }

    /// Passes on what was held back as a possible start of the key.
    pub(super) fn finish(mut self) -> io::Result<W> {
        let mut rest = Vec::new();
        for finder in &mut self.finders {
            rest = blank_matches(finder, &rest);
            rest.extend(finder.take_held());
        }

        self.to.write_all(&rest)?;
        Ok(self.to)
    }
}

impl<W: Write> Write for Blanker<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut blanked = bytes.to_vec();
        for finder in &mut self.finders {
            blanked = blank_matches(finder, &blanked);
        }

        self.to.write_all(&blanked)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.flush()
    }
}

/// Gives the finder more bytes, and returns all that it can hand on.
fn blank_matches(finder: &mut Finder, bytes: &[u8]) -> Vec<u8> {
    finder.push(bytes);

    let mut blanked = Vec::new();
    loop {
        let piece = finder.next_piece();
        blanked.extend(piece.bytes);
        if !piece.ends_at_match {
            return blanked;
        }
        blanked.extend(BLANKED_KEY);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_is_blanked_wherever_the_stream_is_cut() {
        let spellings = Spellings::of(r#"ab/cd+e"f"#);
        let text = br#"aab/cd+e"f ab/cd+e\"f ab\/cd+e\"f ab%2Fcd%2Be%22f ab/c"#;

        for cut in 0..text.len() {
            let mut blanker = Blanker::new(&spellings, Vec::new());
            blanker.write_all(&text[..cut]).unwrap();
            blanker.write_all(&text[cut..]).unwrap();

            let expected = b"a[secret] [secret] [secret] [secret] ab/c";
            assert_eq!(blanker.finish().unwrap(), expected);
        }
    }

    #[test]
    fn a_long_part_of_the_key_is_blanked_however_the_rest_is_escaped() {
        let spellings = Spellings::of("sk-proj-+b/c=REALKEY9");
        let blanked = |text: String| spellings.blank(text.as_bytes()).unwrap();

        for start in [
            r"sk-proj-\u002Bb/c\u003d",
            "sk-proj-%2bb%2fc%3d",
            "sk-proj-%2Bb/c=",
        ] {
            let expected = format!("{start}[secret]");
            assert_eq!(blanked(format!("{start}REALKEY9")), expected.as_bytes());
        }
        assert_eq!(blanked("sk-proj-+b/c=REALKEY9".into()), b"[secret]");
    }

    #[test]
    fn a_key_under_eight_bytes_is_left_alone() {
        let blanked = |key: &str| Spellings::of(key).blank(key.as_bytes()).unwrap();
        assert_eq!(blanked("1234567"), b"1234567");
        assert_eq!(blanked("12345678"), b"[secret]");
    }
}
