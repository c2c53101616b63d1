//! The settings in `/proc/PID` that a process inherits, and that another can write.
//!
//! Those files of the supervisor and of a child that waits belong to root, so root's commands can
//! write them under full isolation. No filter sees that. So each job puts the values back.

use std::fs::{self, File};
use std::io::{self, Write};

/// A file, and what must precede its content for the kernel to read that as it was meant.
const SETTINGS: [(&str, &str); 2] = [
    ("/proc/self/oom_score_adj", ""),
    ("/proc/self/coredump_filter", "0x"),
];

/// A setting as it was before any command ran.
pub(super) struct SavedSetting {
    path: &'static str,
    text: String,
}

/// A setting of this process that is ready to be put back.
pub(super) struct OpenSetting<'a> {
    file: File,
    text: &'a str,
}

/// Call it with a command's rights. What cannot be written with those needs no saving.
pub(super) fn save() -> io::Result<Vec<SavedSetting>> {
    let mut saved = Vec::new();
    for (path, prefix) in SETTINGS {
        if open_to_write(path).is_ok() {
            let text = format!("{prefix}{}", fs::read_to_string(path)?);
            saved.push(SavedSetting { path, text });
        }
    }
    Ok(saved)
}

pub(super) fn open(saved: &[SavedSetting]) -> io::Result<Vec<OpenSetting<'_>>> {
    let mut opened = Vec::new();
    for setting in saved {
        opened.push(OpenSetting {
            file: open_to_write(setting.path)?,
            text: &setting.text,
        });
    }
    Ok(opened)
}

pub(super) fn restore(opened: Vec<OpenSetting>) -> io::Result<()> {
    for mut setting in opened {
        setting.file.write_all(setting.text.as_bytes())?;
    }
    Ok(())
}

fn open_to_write(path: &str) -> io::Result<File> {
    File::options().write(true).open(path)
}
