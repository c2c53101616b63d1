//! A prompt's images. Codex would open a path on the host, so it gets their bytes instead.

use crate::agents::scope::TurnScope;
use crate::error::{Context, Error, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// Codex repeats a prompt in one line, which must stay well below the longest that we read.
const MAX_TOTAL_MIB: u64 = 12;

/// Input blocks for `turn/start`. A relative path starts at the workspace.
pub(super) fn read_all(scope: &TurnScope, workspace: &Path, paths: &[PathBuf]) -> Result<Value> {
    let mut room = MAX_TOTAL_MIB << 20;
    let mut blocks = Vec::new();

    for path in paths {
        let block = read(scope, workspace.join(path), &mut room);
        blocks.push(block.context(format_args!("cannot use the image {}", path.display()))?);
    }
    Ok(Value::Array(blocks))
}

fn read(scope: &TurnScope, path: PathBuf, room: &mut u64) -> Result<Value> {
    let bytes = scope.read_file(path, *room + 1)?;
    *room = room.checked_sub(bytes.len() as u64).ok_or_else(|| {
        Error::invalid(format!(
            "a prompt's images may have {MAX_TOTAL_MIB} MiB together"
        ))
    })?;

    let format =
        format_of(&bytes).ok_or_else(|| Error::invalid("it is no PNG, JPEG, GIF or WebP"))?;
    let url = format!("data:image/{format};base64,{}", STANDARD.encode(bytes));
    Ok(json!({"type": "image", "url": url}))
}

fn format_of(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [0xff, 0xd8, 0xff, ..] => Some("jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("gif"),
        [
            b'R',
            b'I',
            b'F',
            b'F',
            _,
            _,
            _,
            _,
            b'W',
            b'E',
            b'B',
            b'P',
            ..,
        ] => Some("webp"),
        _ => None,
    }
}
