//! The names that an owner gives to a run, and to whoever answers or writes a note.

use crate::error::{Error, Result};
use crate::sys;

/// It keeps an `approval` small enough for the room that is set aside for it.
const MAX_NAME_BYTES: usize = 128;

/// The given id if it is fit, or else 32 random hexadecimal digits, as a trace id has.
pub(crate) fn run_id(given: Option<String>) -> Result<String> {
    let Some(id) = given else {
        return Ok(format!("{:016x}{:016x}", sys::random()?, sys::random()?));
    };

    check_length("the run's id", &id)?;
    if id.contains(char::is_control) {
        let cause = format!("the run's id {id:?} holds a control character");
        return Err(Error::invalid(cause));
    }
    Ok(id)
}

pub(crate) fn check_who(who: Option<&str>) -> Result<()> {
    who.map_or(Ok(()), |name| check_length("the name", name))
}

fn check_length(what: &str, name: &str) -> Result<()> {
    if (1..=MAX_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{what} has {} bytes, and must have 1 to {MAX_NAME_BYTES}",
        name.len()
    )))
}
