//! Keeps the owner's secrets out of records.

use super::spelling::{ends_in_escape, letters, plain_form};
use serde_json::{Map, Value};
use std::mem;
use std::ops::Range;

const BLANK: &str = "[secret]";
/// A shorter secret is part of too many other words, so it is blanked only where it stands alone.
const MIN_WITHIN_WORDS: usize = 8;
/// A shorter plain form has lost too much of its secret to stand for it.
const MIN_PLAIN_FORM_BYTES: usize = 4;
/// These hold only words of our own, which stay whole whatever a secret happens to spell.
const OUR_FIELDS: [&str; 7] = ["type", "op", "via", "decision", "outcome", "by", "kind"];

pub(crate) struct Secrets {
    as_given: Vec<String>,
    /// By these, a secret is found however it is quoted.
    plain_forms: Vec<String>,
    /// The same for the secrets that count only where they stand alone.
    short_plain_forms: Vec<String>,
}

/// Who chose the keys and the numbers of a JSON value.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Ours,
    Theirs,
}

impl Secrets {
    pub(crate) fn new(secrets: Vec<String>) -> Self {
        // A key that was read from a file may end in a newline, and be used without it.
        let mut as_given: Vec<String> = secrets.iter().map(|text| text.trim().into()).collect();
        as_given.retain(|secret| !secret.is_empty());

        let mut plain_forms = Vec::new();
        let mut short_plain_forms = Vec::new();
        for secret in &as_given {
            let form = plain_form(secret);
            if form.len() < MIN_PLAIN_FORM_BYTES {
                continue;
            }

            if secret.len() >= MIN_WITHIN_WORDS {
                plain_forms.push(form);
            } else {
                short_plain_forms.push(form);
            }
        }
        Self {
            as_given,
            plain_forms,
            short_plain_forms,
        }
    }

    /// These and more, each only once.
    pub(crate) fn and(&self, more: Vec<String>) -> Self {
        let mut all = self.as_given.clone();
        for secret in more {
            if !all.iter().any(|known| known == secret.trim()) {
                all.push(secret);
            }
        }
        Self::new(all)
    }

    pub(crate) fn blank_in_record(&self, fields: &mut Map<String, Value>) {
        if self.as_given.is_empty() {
            return;
        }

        for (key, value) in fields {
            if key == "output" {
                self.blank_in(value, Shape::Theirs);
            } else if !OUR_FIELDS.contains(&key.as_str()) {
                self.blank_in(value, Shape::Ours);
            }
        }
    }

    fn blank_in(&self, value: &mut Value, shape: Shape) {
        match value {
            Value::String(text) => {
                if let Some(blanked) = self.blanked(text) {
                    *text = blanked;
                }
            }
            Value::Number(number) if shape == Shape::Theirs => {
                if let Some(blanked) = self.blanked(&number.to_string()) {
                    *value = blanked.into();
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.blank_in(item, shape);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.blank_in(field, shape);
                }
                if shape == Shape::Theirs {
                    self.blank_in_keys(fields);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn blank_in_keys(&self, fields: &mut Map<String, Value>) {
        for (index, (key, value)) in mem::take(fields).into_iter().enumerate() {
            let mut key = self.blanked(&key).unwrap_or(key);

            // Two keys may have become the same, and neither value is to be lost.
            if fields.contains_key(&key) {
                key = format!("{key} {index}");
            }
            fields.insert(key, value);
        }
    }

    /// Where the text holds secrets, in order.
    fn places(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = self.places_as_given(text);

        let plain_text = plain_form(text);
        places.extend(places_in_any_spelling(&self.plain_forms, text, &plain_text));
        for place in places_in_any_spelling(&self.short_plain_forms, text, &plain_text) {
            if stands_alone(text, &place) {
                places.push(place);
            }
        }
        merged(places)
    }

    /// `None` if the text holds no secret.
    pub(super) fn blanked(&self, text: &str) -> Option<String> {
        let places = self.places(text);
        if places.is_empty() {
            return None;
        }

        let mut blanked = String::new();
        let mut copied_up_to = 0;
        for place in places {
            blanked.push_str(&text[copied_up_to..place.start]);
            blanked.push_str(BLANK);
            copied_up_to = place.end;
        }
        blanked.push_str(&text[copied_up_to..]);
        Some(blanked)
    }

    /// This also finds what the plain form cannot: a secret that is short or mostly quotes, and
    /// one whose edge reads as an escape together with the text beside it.
    fn places_as_given(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for secret in &self.as_given {
            for place in places_of(secret, text) {
                if secret.len() >= MIN_WITHIN_WORDS || stands_alone(text, &place) {
                    places.push(place);
                }
            }
        }
        places
    }
}

/// For a text that is recorded in pieces.
#[cfg(feature = "agents")]
impl Secrets {
    /// How much of a text that will go on can be blanked by itself. The rest may begin a secret.
    pub(crate) fn safe_length(&self, text: &str) -> usize {
        if self.as_given.is_empty() {
            return text.len();
        }

        let mut length = self.start_of_unfinished_spelling(without_unfinished_escape(text));
        for secret in &self.as_given {
            length = length.min(start_of_unfinished(secret, text));
        }

        // What may begin one secret may also be the end of another.
        let is_cut = |place: &Range<usize>| place.contains(&length);
        self.places(text)
            .into_iter()
            .find(is_cut)
            .map_or(length, |place| place.start)
    }

    fn start_of_unfinished_spelling(&self, text: &str) -> usize {
        let plain_text = plain_form(text);
        let forms = self.plain_forms.iter().chain(&self.short_plain_forms);
        let starts = forms.map(|form| start_of_unfinished(form, &plain_text));
        let start = starts.min().unwrap_or(plain_text.len());

        let letters_before = plain_text[..start].chars().count();
        letters(text)
            .nth(letters_before)
            .map_or(text.len(), |letter| letter.source.start)
    }
}

/// Where the longest end of the text begins that is a start of `secret`, or all of it.
#[cfg(feature = "agents")]
fn start_of_unfinished(secret: &str, text: &str) -> usize {
    let mut starts = text.len().saturating_sub(secret.len())..text.len();
    let begins_secret =
        |&start: &usize| text.get(start..).is_some_and(|end| secret.starts_with(end));
    starts.find(begins_secret).unwrap_or(text.len())
}

/// Leaves out an end such as `%4`, which may yet spell any character.
#[cfg(feature = "agents")]
fn without_unfinished_escape(text: &str) -> &str {
    let is_of_escape = |letter: char| letter.is_ascii_hexdigit() || "\\%ux".contains(letter);
    let before = text.trim_end_matches(is_of_escape).len();
    match text[before..].find(['\\', '%']) {
        Some(start) => &text[..before + start],
        None => text,
    }
}

fn places_in_any_spelling(forms: &[String], text: &str, plain_text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for form in forms {
        found.extend(places_of(form, plain_text));
    }

    // The text is read once more to learn where those lie in it. A table of all its offsets
    // would be many times its size.
    let mut letters = letters(text);
    let mut offset = 0;
    let mut places = Vec::new();
    for wanted in merged(found) {
        let mut place = 0..0;
        while offset < wanted.end
            && let Some(letter) = letters.next()
        {
            if offset == wanted.start {
                place.start = letter.source.start;
            }
            place.end = letter.source.end;
            offset += letter.character.len_utf8();
        }
        places.push(place);
    }
    places
}

fn places_of(wanted: &str, text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(wanted)
        .map(|(start, found)| start..start + found.len())
}

fn stands_alone(text: &str, place: &Range<usize>) -> bool {
    let before = &text[..place.start];
    let starts_a_word = !before.ends_with(char::is_alphanumeric)
        || ends_in_escape(before)
        || ends_in_short_option(before);
    starts_a_word && !text[place.end..].starts_with(char::is_alphanumeric)
}

/// As `mysql -p` does, which the password follows without a space.
fn ends_in_short_option(text: &str) -> bool {
    let before_letter = text.strip_suffix(|last: char| last.is_ascii_alphabetic());
    before_letter.is_some_and(|before| before.ends_with(" -"))
}

/// In order, with those that overlap made one.
fn merged(mut places: Vec<Range<usize>>) -> Vec<Range<usize>> {
    places.sort_unstable_by_key(|place| place.start);

    let mut merged: Vec<Range<usize>> = Vec::new();
    for place in places {
        match merged.last_mut() {
            Some(last) if place.start < last.end => last.end = last.end.max(place.end),
            _ => merged.push(place),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::quote;
    use proptest::prelude::*;
    use serde_json::json;

    fn blanked(secrets: &[&str], mut record: Value) -> Value {
        let secrets = Secrets::new(secrets.iter().map(|&secret| secret.into()).collect());
        secrets.blank_in_record(record.as_object_mut().unwrap());
        record
    }

    fn blanked_text(secrets: &[&str], text: &str) -> String {
        let record = blanked(secrets, json!({"target": text}));
        record["target"].as_str().unwrap().into()
    }

    #[test]
    fn a_secret_is_blanked_at_any_depth_and_in_the_keys_and_numbers_of_output() {
        let output = json!({"a": ["x=1234"], "1234": 1234, "5678": 5});
        let expected = json!({"a": ["x=[secret]"], "[secret]": "[secret]", "[secret] 1": 5});

        assert_eq!(
            blanked(&["1234", "5678"], json!({"call": 1234, "output": output})),
            json!({"call": 1234, "output": expected})
        );
    }

    #[test]
    fn a_secret_of_under_eight_bytes_is_blanked_where_it_stands_alone() {
        assert_eq!(blanked_text(&["4096"], "4096 140960"), "[secret] 140960");
        assert_eq!(blanked_text(&["1234567"], "a1234567"), "a1234567");
        assert_eq!(blanked_text(&["12345678"], "a12345678"), "a[secret]");
        assert_eq!(blanked_text(&["a@b:c"], "=a%40b%3Ac&"), "=[secret]&");
        for before in [r"a\n", "a%20", r"a\u0022", "mysql -p"] {
            let blanked = blanked_text(&["zq7x1k"], &format!("{before}zq7x1k"));
            assert_eq!(blanked, format!("{before}[secret]"));
        }
        assert_eq!(blanked_text(&["ab", ""], "ab tab abs"), "[secret] tab abs");
    }

    #[test]
    fn secrets_that_overlap_are_blanked_whole() {
        let secrets = ["12345678", "12345678-tail", "tail-end"];
        assert_eq!(blanked_text(&secrets, "12345678-tail-end"), "[secret]");
    }

    #[test]
    fn a_secret_is_blanked_however_it_is_spelt() {
        for (secret, spelt) in [
            ("it's mine", r"it'\''s mine"),
            ("it's mine", r"it\'s\ mine"),
            ("two\nlines", r"two'$'\n''lines"),
            ("pa$$word", r"pa\$\$word"),
            ("clé-😀-key", r"cl\\u00e9-\\ud83d\\ude00-key"),
            ("p@ss/word", "p%40ss%2Fword"),
            ("p@ss/word", "p%2540ss%252Fword"),
            ("ab%41cd#9x", "ab%2541cd%239x"),
            (r"ab\x41cd#9x", "ab%5Cx41cd%239x"),
            ("key\u{1}key", r"key\x01key"),
            ("from-a-file\n", "from-a-file"),
        ] {
            let text = format!("<{spelt}>");
            assert_eq!(blanked_text(&[secret], &text), "<[secret]>");
            assert_eq!(blanked_text(&["another"], &text), text);
        }
    }

    #[test]
    fn the_text_before_a_secret_cannot_make_an_escape_of_it() {
        assert_eq!(blanked_text(&["abcdef"], "%abcdef"), "%[secret]");
    }

    #[test]
    fn a_text_that_is_cut_where_it_is_safe_is_blanked_as_if_it_were_whole() {
        let given = ["p@ss/w0rd-p", "clé-😀-key"];
        let secrets = Secrets::new(given.map(String::from).into());
        let text = r"a p@ss/w0rd-p, p%40ss%2Fw0rd-p and cl\u00e9-\ud83d\ude00-key.";

        for (heard, _) in text.char_indices() {
            let (first, rest) = text.split_at(secrets.safe_length(&text[..heard]));
            let pieces = blanked_text(&given, first) + &blanked_text(&given, rest);
            assert_eq!(pieces, "a [secret], [secret] and [secret].", "{heard}");
        }
        assert_eq!(secrets.safe_length("so far"), 6);
    }

    #[test]
    fn our_own_words_are_never_blanked() {
        let record = blanked(
            &["approval"],
            json!({"type": "approval", "target": "approval"}),
        );
        assert_eq!(record, json!({"type": "approval", "target": "[secret]"}));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_layers_of_json_and_shell_quoting_hide_a_secret(
            middle in "[\\\\'\"$%\n\t\u{1} éun0]{0,8}",
            layers in "[js]{0,4}",
        ) {
            let secret = format!("QQ{middle}ZZ");
            let mut text = format!("kept {secret} kept");
            for layer in layers.chars() {
                text = if layer == 'j' { json!(text).to_string() } else { quote(&text) };
            }

            prop_assert!(blanked_text(&[&secret], &text).contains("kept [secret] kept"));
        }
    }
}
