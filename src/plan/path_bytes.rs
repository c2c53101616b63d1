//! Writes paths into JSON whatever bytes they hold, for `#[serde(with = "path_bytes")]`.
//!
//! JSON holds only Unicode, and a command can give a file any name. So each byte of a path travels
//! as the character that has its number.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

/// A value that may hold paths, and the form in which it travels.
pub(super) trait Travels {
    type Form: Serialize + DeserializeOwned;

    fn pack(&self) -> Self::Form;
    fn unpack(form: Self::Form) -> Self;
}

pub(super) fn serialize<T: Travels, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
    value.pack().serialize(to)
}

pub(super) fn deserialize<'de, T: Travels, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    T::Form::deserialize(from).map(T::unpack)
}

impl Travels for PathBuf {
    type Form = String;

    fn pack(&self) -> String {
        let bytes = self.as_os_str().as_bytes();
        bytes.iter().copied().map(char::from).collect()
    }

    fn unpack(form: String) -> Self {
        let bytes = form.chars().map(|character| character as u8).collect();
        OsString::from_vec(bytes).into()
    }
}

impl<T: Travels> Travels for Option<T> {
    type Form = Option<T::Form>;

    fn pack(&self) -> Self::Form {
        self.as_ref().map(T::pack)
    }

    fn unpack(form: Self::Form) -> Self {
        form.map(T::unpack)
    }
}

impl<T: Travels> Travels for Vec<T> {
    type Form = Vec<T::Form>;

    fn pack(&self) -> Self::Form {
        self.iter().map(T::pack).collect()
    }

    fn unpack(form: Self::Form) -> Self {
        form.into_iter().map(T::unpack).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_a_path_survives_json() {
        let path = PathBuf::from(OsString::from_vec((1..=u8::MAX).collect()));

        let json = serde_json::to_string(&path.pack()).unwrap();
        assert_eq!(PathBuf::unpack(serde_json::from_str(&json).unwrap()), path);
    }
}
