//! The variables that commands get.

use crate::error::{Error, Result};
use std::ffi::OsStr;

pub(crate) fn check_variable(name: &OsStr, value: &OsStr) -> Result<()> {
    let holds = |text: &OsStr, byte| text.as_encoded_bytes().contains(&byte);
    match name.is_empty() || holds(name, b'=') || holds(name, 0) || holds(value, 0) {
        true => Err(Error::invalid(format!(
            "the variable {name:?} cannot be set: a name is not empty and has no '=', and nothing has a NUL"
        ))),
        false => Ok(()),
    }
}
