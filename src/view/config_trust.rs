//! Decides whether the default config is the owner's word, and whether its absence is.
//!
//! Nobody has named the file. So what another user or a checkout has put there is not obeyed, and
//! what a command may have done to put it out of reach stops the start.

use super::accounts::home_of_account;
use super::default_config::{default_config, named_folder};
use super::machine::Machine;
use super::mounts::MountTable;
use super::options::Isolation;
use super::path::ResolvedPath;
use crate::error::{Error, Result};
use crate::plan::Mount;
use crate::sys::fd;
use crate::sys::rights::is_another_users;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const OTHERS_WRITE: u32 = 0o002;
/// In such a folder, only a file's owner can replace it.
const STICKY: u32 = 0o1000;

/// The file, if there is one to obey. If one may be left out, that is a warning.
pub(crate) fn default_config_to_read(warnings: &mut Vec<String>) -> Result<Option<PathBuf>> {
    let machine = Machine::current();
    let path = default_config(&machine);
    let name = path.display();

    let finding = match path.metadata() {
        Ok(file) => examine_present(&path, &file),
        Err(error) => examine_missing(&path, &error, &machine),
    };
    match finding {
        Finding::Usable => return Ok(Some(path)),
        Finding::Absent => {}
        Finding::AnotherUsers(why) => {
            warnings.push(format!("the default config {name} is left out: {why}"));
        }
        Finding::Unusable(why) => {
            let cause = format!("cannot use the default config {name}: {why}");
            return Err(Error::invalid(cause).help("mend that, or give --no-config"));
        }
    }
    Ok(None)
}

enum Finding {
    Usable,
    Absent,
    AnotherUsers(String),
    Unusable(String),
}

fn examine_present(path: &Path, file: &Metadata) -> Finding {
    let way = match ResolvedPath::of(path) {
        Ok(way) => way,
        Err(error) => return Finding::Unusable(error.to_string()),
    };

    // Whoever has made a link on the way has chosen the file.
    for step in way.links.iter().map(|link| &link.path).chain([&way.end]) {
        if step
            .symlink_metadata()
            .is_ok_and(|it| is_another_users(&it))
        {
            return Finding::AnotherUsers(format!("{} belongs to another user", step.display()));
        }
    }

    // Opening a FIFO could wait for ever.
    if !file.is_file() {
        return Finding::Unusable("it is not a regular file".into());
    }
    if file.mode() & OTHERS_WRITE != 0 {
        return Finding::Unusable("all users can write it".into());
    }

    let folder = way.end.parent().unwrap_or(&way.end);
    let is_open = |folder: Metadata| folder.mode() & (OTHERS_WRITE | STICKY) == OTHERS_WRITE;
    if folder.metadata().is_ok_and(is_open) {
        return Finding::Unusable(format!("all users can write {}", folder.display()));
    }
    Finding::Usable
}

/// A command can close any folder of our own that it can write, even one that is pinned.
fn examine_missing(path: &Path, error: &io::Error, machine: &Machine) -> Finding {
    if let Some(folder) = ResolvedPath::of(path)
        .ok()
        .and_then(|way| way.closed_folder)
    {
        let why = format!("{} is closed: {error}", folder.display());
        return match folder.metadata() {
            Ok(found) if found.uid() != machine.uid => Finding::AnotherUsers(why),
            _ => Finding::Unusable(why),
        };
    }

    let is_broken_link = |step: &Path| step.is_symlink() && !step.exists();
    if path.ancestors().any(is_broken_link) {
        Finding::Unusable("a link on the way leads nowhere".into())
    } else if fd::means_absent(error) {
        Finding::Absent
    } else {
        Finding::Unusable(error.to_string())
    }
}

/// Refuses a default config that has come with the checkout at `top`, which is free of links, as
/// with `HOME=$PWD`. A link that leads into a checkout is the owner's choice.
pub(crate) fn refuse_config_of_checkout(top: &Path, machine: &Machine) -> Result<()> {
    let named = default_config(machine);
    let spellings = [with_real_start(&named, machine), named.clone()];
    let lies_in = |folder: &Path| spellings.iter().any(|path| path.starts_with(folder));
    if !lies_in(top) {
        return Ok(());
    }

    let mut mounts = MountTable::new(Isolation::Full, top.into());
    mounts.insert(top.into(), Mount::Write);
    if let Some(home) = home_of_account(machine, &mounts) {
        let real_home = home.canonicalize().unwrap_or(home.clone());

        // Most checkouts lie below the real home, so that alone does not make one a home.
        let poses_as_home = machine.home != real_home && machine.home.starts_with(top);
        if (lies_in(&home) || lies_in(&real_home)) && !poses_as_home {
            return Ok(());
        }
    }

    let cause = format!(
        "the default config {} lies in the git checkout {}, and may have come with it",
        named.display(),
        top.display()
    );
    Err(Error::invalid(cause).help("name it with --config, or give --no-config"))
}

/// The file's path, with no link in the part that a variable names.
fn with_real_start(file: &Path, machine: &Machine) -> PathBuf {
    let start = named_folder(machine);
    match (start.canonicalize(), file.strip_prefix(start)) {
        (Ok(real), Ok(rest)) => real.join(rest),
        _ => file.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;

    #[test]
    fn the_real_home_may_be_a_checkout_and_no_checkout_in_it_may_be_the_home() {
        let mut sample = Sample::new();
        let home = sample.path("home");
        let line = format!("me:x:{}:1::{}:", sample.machine.uid, home.display());
        sample.file("etc/passwd", &line);
        let shop = sample.folder("home/shop");

        sample.set_variable("HOME", &home);
        assert!(refuse_config_of_checkout(&home, &sample.machine).is_ok());

        sample.set_variable("HOME", &shop);
        sample.machine.home = shop.clone();
        let refusal = refuse_config_of_checkout(&shop, &sample.machine).unwrap_err();
        assert!(refusal.cause().contains("lies in the git checkout"));

        sample.set_variable("XDG_CONFIG_HOME", &shop);
        sample.machine.home = home;
        assert!(refuse_config_of_checkout(&shop, &sample.machine).is_ok());
    }
}
