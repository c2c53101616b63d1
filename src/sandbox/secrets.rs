//! Which of the owner's configured variables hold secrets, for the journal to blank.
//!
//! A value is a secret unless it is plainly something else. Blanking a common word would garble
//! every command that has it.

use std::env;
use std::ffi::OsStr;

/// A name sounds secret if it holds one of these.
const SECRET_STEMS: [&str; 11] = [
    "KEY", "TOKEN", "SECRET", "PASS", "PWD", "AUTH", "CRED", "PRIVATE", "SALT", "COOKIE", "SESSION",
];
/// These are part of too many other words, and count only between underscores.
const SECRET_WORDS: [&str; 4] = ["PW", "PIN", "PAT", "OTP"];
/// These say nothing, under any name.
const SWITCHES: [&str; 8] = ["0", "1", "true", "false", "yes", "no", "on", "off"];

/// A shorter key is a stand-in such as `ollama`, and blanking it would garble the text.
pub(crate) const MIN_SECRET_BYTES: usize = 8;
const MAX_WORD_BYTES: usize = 15;
/// A value so short, such as `./src`, `*` or `8080`, is a setting unless its name says otherwise.
const MAX_SHORT_BYTES: usize = 7;

pub(crate) fn secrets_among(
    variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
) -> Vec<String> {
    let mut secrets = Vec::new();
    for (name, value) in variables {
        let value = value.as_ref().to_string_lossy();
        if is_secret(&name.as_ref().to_string_lossy(), &value) {
            secrets.push(value.into_owned());
        }
    }
    secrets
}

fn is_secret(name: &str, value: &str) -> bool {
    if SWITCHES.contains(&value.to_ascii_lowercase().as_str()) {
        return false;
    }
    if sounds_secret(name) {
        // As in `KEY_FILE`. A password may hold a path by chance, so every part must be one.
        return !env::split_paths(value).all(|path| path.is_absolute() && path.exists());
    }

    value.len() > MAX_SHORT_BYTES && !is_plain_word(value) && !is_list_of_paths(value)
}

fn sounds_secret(name: &str) -> bool {
    name.to_ascii_uppercase().split('_').any(|word| {
        let has_stem = SECRET_STEMS.iter().any(|stem| word.contains(stem));
        (has_stem && word != "AUTHOR") || SECRET_WORDS.contains(&word)
    })
}

/// Such as `production` or `Margaret`.
fn is_plain_word(value: &str) -> bool {
    let is_letters = value.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_lower_case = value.bytes().skip(1).all(|byte| byte.is_ascii_lowercase());
    let is_upper_case = value.bytes().all(|byte| byte.is_ascii_uppercase());
    is_letters && (is_lower_case || is_upper_case) && value.len() <= MAX_WORD_BYTES
}

fn is_list_of_paths(value: &str) -> bool {
    // Split at its colons, a URL or a login may end in a path, and it may hold a password.
    let has_only_paths = env::split_paths(value).all(|path| path.is_absolute());
    has_only_paths && env::split_paths(value).any(|path| path.exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_value_a_plain_word_or_a_path_is_spared_under_a_plain_name() {
        for (name, value) in [
            ("NODE_ENV", "production"),
            ("TZ", "UTC"),
            ("GIT_AUTHOR_NAME", "Alice"),
            ("PORT", "8080"),
            ("PYTHONPATH", "./src"),
            ("NO_PROXY", "*"),
            ("HOME", "/home/u"),
            ("PATH", "/no/such/file:/dev"),
            ("KEY_FILE", "/dev/null"),
            ("USE_AUTH", "True"),
        ] {
            assert!(!is_secret(name, value), "{name}={value}");
        }
    }

    #[test]
    fn any_other_value_is_a_secret() {
        for (name, value) in [
            ("DB_PASSWORD", "production"),
            ("apiKey", "word"),
            ("CARD_PIN", "123"),
            ("PASSWORD", "word:/"),
            ("X", "zq7x1k-8"),
            ("DSN", "admin:hunter2pw:/tmp"),
            ("X", "two words"),
            ("X", "qZkTwmPb"),
            ("X", "correcthorsebattery"),
            ("X", "12345678"),
            ("X", "/no/such/file"),
            ("X", "https://me:key@example.org:/"),
        ] {
            assert!(is_secret(name, value), "{name}={value}");
        }
    }
}
