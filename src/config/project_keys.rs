//! Checks each entry of `projects` where it stands, so that a mistake has its line, whether the
//! entry applies or not.

use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::fmt;
use std::marker::PhantomData;

/// The keys that choose which entries apply, so that no entry can have them.
const CHOOSING_KEYS: [&str; 3] = ["workspace", "via", "projects"];

/// What a file must pass beside the checks of its keys, which are the same in an entry.
#[derive(Deserialize)]
pub(super) struct Outline {
    #[serde(default, rename = "projects")]
    _projects: Each<WithoutChoosingKeys>,
}

/// An object from folders to values, each of which has been read as a `T`, and none kept.
#[derive(Default)]
pub(super) struct Each<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Each<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Each<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"an object, such as {"~/src/shop": {"keepHome": true}}"#)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut entries: M) -> Result<Self, M::Error> {
        while let Some(folder) = entries.next_key::<String>()? {
            if folder.trim().is_empty() {
                return Err(M::Error::custom("a project needs the name of its folder"));
            }
            entries.next_value::<T>()?;
        }
        Ok(self)
    }
}

#[derive(Default)]
struct WithoutChoosingKeys;

impl<'de> Deserialize<'de> for WithoutChoosingKeys {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self)
    }
}

impl<'de> Visitor<'de> for WithoutChoosingKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"an object of settings, such as {"keepHome": true}"#)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut settings: M) -> Result<Self, M::Error> {
        while let Some(key) = settings.next_key::<String>()? {
            if CHOOSING_KEYS.contains(&key.as_str()) {
                return Err(M::Error::custom(format!(
                    "a project cannot have {key:?}, which chooses the projects that apply"
                )));
            }
            settings.next_value::<IgnoredAny>()?;
        }
        Ok(self)
    }
}
