//! Remembers the requests that had a key, so that one which is sent again is done once.

use crate::error::{Code, Error, Result};
use serde_json::Value;
use std::collections::HashMap;
use std::hash::BuildHasher;

const MAX_KEYS: usize = 4096;
const MAX_KEY_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Keys(HashMap<String, Remembered>);

struct Remembered {
    fingerprint: u64,
    turn: Option<u64>,
}

pub(super) enum Seen {
    /// With the turn that was the first answer.
    Before(Option<u64>),
    /// With what to remember once the request is done.
    Never(Option<NewKey>),
}

pub(super) struct NewKey {
    key: String,
    fingerprint: u64,
}

impl Keys {
    /// `request` has the method and its params.
    pub(super) fn look_up(
        &self,
        key: Option<&str>,
        request: impl FnOnce() -> Value,
    ) -> Result<Seen> {
        let Some(key) = key else {
            return Ok(Seen::Never(None));
        };
        if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
            let cause = format!(
                "the key has {} bytes, and must have 1 to {MAX_KEY_BYTES}",
                key.len()
            );
            return Err(Error::refusal(Code::Invalid, cause));
        }

        // Prompts may be large, so only a hash is kept. Its seed is random.
        let fingerprint = self.0.hasher().hash_one(request().to_string());
        match self.0.get(key) {
            Some(first) if first.fingerprint == fingerprint => Ok(Seen::Before(first.turn)),
            Some(_) => {
                let cause = format!("the key {key:?} was used for another request");
                Err(Error::refusal(Code::Conflict, cause))
            }
            // To forget a key would let its request run twice.
            None if self.0.len() == MAX_KEYS => {
                let cause = format!("{MAX_KEYS} keys have been used, and no more are remembered");
                Err(Error::refusal(Code::Full, cause))
            }
            None => Ok(Seen::Never(Some(NewKey {
                key: key.into(),
                fingerprint,
            }))),
        }
    }

    pub(super) fn remember(&mut self, new: Option<NewKey>, turn: Option<u64>) {
        if let Some(NewKey { key, fingerprint }) = new {
            self.0.insert(key, Remembered { fingerprint, turn });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_refuses_new_keys_and_still_knows_the_old() {
        let mut keys = Keys::default();
        for number in 0..4096 {
            let Ok(Seen::Never(new)) = keys.look_up(Some(&number.to_string()), Value::default)
            else {
                panic!("{number} was not new");
            };
            keys.remember(new, Some(number));
        }

        let refusal = keys.look_up(Some("new"), Value::default).err().unwrap();
        assert_eq!(refusal.code(), Some("full"));
        assert!(matches!(
            keys.look_up(Some("7"), Value::default),
            Ok(Seen::Before(Some(7)))
        ));
        assert!(keys.look_up(None, Value::default).is_ok());
    }
}
