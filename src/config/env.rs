//! The keys `env` and `passEnv`, which are taken exactly as they are written.

use super::lenient::{Item, Lenient};
use serde::Deserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt;

type Variables = BTreeMap<String, String>;

pub(super) fn texts_by_name<'de, D: Deserializer<'de>>(from: D) -> Result<Variables, D::Error> {
    from.deserialize_map(TextsByName)
}

struct TextsByName;

impl<'de> Visitor<'de> for TextsByName {
    type Value = Variables;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"an object, such as {"NAME": "value"}"#)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut object: M) -> Result<Variables, M::Error> {
        let mut variables = Variables::new();
        while let Some(name) = object.next_key::<String>()? {
            let named = |error| Error::custom(format!("\"env.{name}\": {error}"));
            let Item(Text(value)) = object.next_value().map_err(named)?;
            variables.insert(name, value);
        }
        Ok(variables)
    }
}

struct Text(String);

impl Lenient for Text {
    const EXPECTED: &'static str = "text in double quotes";

    fn from_typed(typed: &Value) -> Result<Self, String> {
        match typed {
            Value::String(text) => Ok(Self(text.clone())),
            Value::Bool(_) => Ok(Self(typed.to_string())),
            // A version such as 3.10 would become 3.1.
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            _ => Err(format!("write the value as {}", Self::EXPECTED)),
        }
    }
}

/// A warning for each value that a shell would have filled in. None quotes it, as it may be a key.
pub(super) fn unfilled_references(variables: &Variables) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, value) in variables {
        // Any other `$` or `~` may well be part of a password.
        let signs = ["${", "$HOME", "$PATH", &format!("${name}")];
        let names_the_home = |path: &str| path == "~" || path.starts_with("~/");

        if signs.iter().any(|sign| value.contains(sign)) {
            warnings.push(format!(
                "\"env.{name}\" is set exactly as written, and no variable is filled in; write \
                 the whole value, or set it outside and name it in \"passEnv\""
            ));
        } else if value.split(':').any(names_the_home) {
            warnings.push(format!(
                "\"env.{name}\" is set exactly as written, so commands may make a folder named ~; \
                 write the whole path"
            ));
        }
    }
    warnings
}

/// A warning for each entry of `passEnv` that is more than a name, and so passes nothing.
pub(super) fn names_that_are_none(names: &[String]) -> Vec<String> {
    let is_odd = |letter: char| letter.is_whitespace() || "*?[$=,".contains(letter);

    let mut warnings = Vec::new();
    for name in names {
        if name.contains(is_odd) && std::env::var_os(name).is_none() {
            // What follows a `=` may be a key.
            let shown = name.split_inclusive('=').next().unwrap_or_default();
            warnings.push(format!(
                "{shown:?} in \"passEnv\" passes nothing: it takes no pattern and no value, so \
                 list each variable's exact name"
            ));
        }
    }
    warnings
}
