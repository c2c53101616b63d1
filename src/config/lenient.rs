//! Keywords and numbers as people type them: `" SHELL "`, `4096.0`, `"900"`, `"true"`.
//!
//! A field asks for this with `#[serde(deserialize_with = "lenient")]`. Whatever could mean two
//! things, or is no number, is refused.

use crate::sandbox::Isolation;
use crate::tools::ModelAccess;
use serde::de::value::{Error as KeywordError, StrDeserializer};
use serde::de::{DeserializeOwned, Error, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU16;

/// Above this, a number with a point may not be the whole number that it seems.
const MAX_EXACT_FLOAT: f64 = (1u64 << 53) as f64;

/// What is written as one value, which is neither a list nor an object.
pub(super) trait Lenient: Sized {
    /// For a message, as in "expected a number".
    const EXPECTED: &'static str;

    /// The error is the cause, for the owner to read.
    fn from_typed(typed: &Value) -> Result<Self, String>;
}

pub(super) fn lenient<'de, D: Deserializer<'de>, T: Lenient>(from: D) -> Result<T, D::Error> {
    from.deserialize_any(OneValue(PhantomData))
}

/// A member of a list. It is checked where it stands, so that a fault has that line.
#[derive(PartialEq, Deserialize)]
#[serde(bound = "T: Lenient")]
pub(super) struct Item<T>(#[serde(deserialize_with = "lenient")] pub(super) T);

/// Only an error that a visitor raises gets the line of the value. A later one may get the next.
struct OneValue<T>(PhantomData<T>);

impl<T: Lenient> OneValue<T> {
    fn convert<E: Error>(typed: impl Into<Value>) -> Result<T, E> {
        T::from_typed(&typed.into()).map_err(E::custom)
    }
}

impl<T: Lenient> Visitor<'_> for OneValue<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_unit<E: Error>(self) -> Result<T, E> {
        Self::convert(Value::Null)
    }

    fn visit_bool<E: Error>(self, typed: bool) -> Result<T, E> {
        Self::convert(typed)
    }

    fn visit_u64<E: Error>(self, typed: u64) -> Result<T, E> {
        Self::convert(typed)
    }

    fn visit_i64<E: Error>(self, typed: i64) -> Result<T, E> {
        Self::convert(typed)
    }

    fn visit_f64<E: Error>(self, typed: f64) -> Result<T, E> {
        Self::convert(typed)
    }

    fn visit_str<E: Error>(self, typed: &str) -> Result<T, E> {
        Self::convert(typed)
    }
}

impl<T: Lenient> Lenient for Option<T> {
    const EXPECTED: &'static str = T::EXPECTED;

    fn from_typed(typed: &Value) -> Result<Self, String> {
        match typed {
            Value::Null => Ok(None),
            _ => T::from_typed(typed).map(Some),
        }
    }
}

/// An enum whose variants serde knows by their names in lower case.
pub(super) trait Keyword: DeserializeOwned {}

impl Keyword for Isolation {}
impl Keyword for ModelAccess {}

impl<T: Keyword> Lenient for T {
    const EXPECTED: &'static str = "a keyword";

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let word = as_keyword(typed).unwrap_or_else(|| typed.to_string());
        T::deserialize(StrDeserializer::<KeywordError>::new(&word))
            .map_err(|error| error.to_string())
    }
}

/// A string, without the case and the spaces around it that mean nothing in a keyword.
pub(super) fn as_keyword(typed: &Value) -> Option<String> {
    Some(typed.as_str()?.trim().to_ascii_lowercase())
}

impl Lenient for bool {
    const EXPECTED: &'static str = "a boolean";

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let from_text = || as_keyword(typed)?.parse().ok();
        let switch = typed.as_bool().or_else(from_text);
        switch.ok_or_else(|| format!("{typed} is not true or false"))
    }
}

impl Lenient for f64 {
    const EXPECTED: &'static str = "a number";

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let number = match typed.as_str().map(str::trim) {
            Some(text) if may_mark_thousands(text) => {
                return Err(format!(
                    "the point in {typed} could mark thousands or a fraction; \
                     write the number without quotes or a mark for thousands"
                ));
            }
            Some(text) => text.parse().ok(),
            None => typed.as_f64(),
        };

        number.filter(|number| number.is_finite()).ok_or_else(|| {
            format!("{typed} is not a number; write it in digits, with no unit or separator")
        })
    }
}

/// Much of the world writes 4096 as `4.096`.
fn may_mark_thousands(text: &str) -> bool {
    let Some((before, after)) = text.split_once('.') else {
        return false;
    };
    let is_digits = after.bytes().all(|byte| byte.is_ascii_digit());
    matches!(before.parse::<u16>(), Ok(1..=999)) && after.len() == 3 && is_digits
}

impl Lenient for u64 {
    const EXPECTED: &'static str = "a whole number";

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let from_text = || typed.as_str()?.trim().parse().ok();
        if let Some(whole) = typed.as_u64().or_else(from_text) {
            return Ok(whole);
        }

        let number = f64::from_typed(typed)?;
        if number < 0.0 {
            Err(format!("{typed} is below zero"))
        } else if number.fract() != 0.0 {
            Err(format!("{typed} is not a whole number"))
        } else if number > MAX_EXACT_FLOAT {
            Err(format!("{typed} is too large"))
        } else {
            Ok(number as u64)
        }
    }
}

impl Lenient for usize {
    const EXPECTED: &'static str = u64::EXPECTED;

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let whole = u64::from_typed(typed)?;
        whole
            .try_into()
            .map_err(|_| format!("{typed} is too large"))
    }
}

impl Lenient for NonZeroU16 {
    const EXPECTED: &'static str = "a port";

    fn from_typed(typed: &Value) -> Result<Self, String> {
        let whole = u64::from_typed(typed)?;
        let port = u16::try_from(whole).ok().and_then(Self::new);
        port.ok_or_else(|| format!("{typed} is not a port, from 1 to 65535"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_whole_number_is_taken_however_it_is_written() {
        for typed in [
            json!(4096.0),
            json!("4096"),
            json!("\u{A0}4096.0 "),
            json!("4.096e3"),
        ] {
            assert_eq!(u64::from_typed(&typed), Ok(4096), "{typed}");
        }
        assert_eq!(u64::from_typed(&json!(u64::MAX.to_string())), Ok(u64::MAX));
        assert_eq!(f64::from_typed(&json!("0.125")), Ok(0.125));
    }

    #[test]
    fn what_is_no_whole_number_or_could_be_two_is_refused() {
        for (typed, cause) in [
            (json!("1.000"), "could mark thousands"),
            (json!("inf"), "is not a number"),
            (json!(""), "is not a number"),
            (json!(true), "is not a number"),
            (json!(-1), "is below zero"),
            (json!(1e30), "is too large"),
        ] {
            let refusal = u64::from_typed(&typed).unwrap_err();
            assert!(refusal.contains(cause), "{refusal}");
        }
        assert!(NonZeroU16::from_typed(&json!("65536")).is_err());
    }
}
