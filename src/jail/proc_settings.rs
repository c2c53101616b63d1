//! The settings in `/proc/PID` that a process inherits, and that another can write.
//!
//! Those files of the supervisor and of a child that waits belong to root, so root's commands can
//! write them under full isolation. No filter sees that. So each job puts the values back.

use crate::sys::Pid;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};

/// A file, and what must precede its content for the kernel to read that as it was meant.
const SETTINGS: [(&str, &str); 2] = [("oom_score_adj", ""), ("coredump_filter", "0x")];

/// A setting as it was before any command ran.
pub(super) struct SavedSetting {
    name: &'static str,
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
    for (name, prefix) in SETTINGS {
        if open_to_write("self", name).is_ok() {
            let value = fs::read_to_string(format!("/proc/self/{name}"))?;
            let text = format!("{prefix}{value}");
            saved.push(SavedSetting { name, text });
        }
    }
    Ok(saved)
}

pub(super) fn open(saved: &[SavedSetting]) -> io::Result<Vec<OpenSetting<'_>>> {
    let mut opened = Vec::new();
    for setting in saved {
        opened.push(OpenSetting {
            file: open_to_write("self", setting.name)?,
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

/// Puts the values back in a process that cannot do so itself.
pub(super) fn restore_in(pid: Pid, saved: &[SavedSetting]) -> io::Result<()> {
    for setting in saved {
        open_to_write(pid, setting.name)?.write_all(setting.text.as_bytes())?;
    }
    Ok(())
}

/// `process` is a pid, or `self`.
fn open_to_write(process: impl Display, name: &str) -> io::Result<File> {
    let path = format!("/proc/{process}/{name}");
    File::options().write(true).open(path)
}
