//! Reads git's files and folders: each file once, and all within the bounds.

use super::bounds::{self, Allowance, MAX_FILE_BYTES, MAX_PATH_BYTES, refusal};
use super::syntax::{Blanks, Fault, Setting, before_nul, parse};
use crate::error::Result;
use crate::view::disk;
use crate::view::path::ResolvedPath;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// What a `.git` file begins with.
const POINTER_PREFIX: &[u8] = b"gitdir: ";
const BYTES_OF_A_SETTING: usize = 64;

/// A config file. One that is missing has no settings and no fault.
#[derive(Default)]
pub(super) struct Config {
    pub(super) settings: Vec<Setting>,
    /// Why there may be more settings than these. Whether that matters is for the caller to say.
    pub(super) fault: Option<String>,
}

impl Config {
    /// How many settings it counts as. A long one is as much work as several.
    fn weight(&self) -> usize {
        let mut weight = 0;
        for setting in &self.settings {
            let bytes = setting.key.len() + setting.value.as_ref().map_or(0, Vec::len);
            weight += 1 + bytes / BYTES_OF_A_SETTING;
        }
        weight
    }

    /// The setting that counts, which is the last.
    pub(super) fn last(&self, key: &str) -> Option<&Setting> {
        let mut settings = self.settings.iter();
        settings.rfind(|setting| setting.key == key.as_bytes())
    }

    pub(super) fn value(&self, key: &str) -> Option<&[u8]> {
        self.last(key)?.value.as_deref()
    }

    pub(super) fn is_true(&self, key: &str) -> bool {
        let Some(setting) = self.last(key) else {
            return false;
        };
        let Some(value) = &setting.value else {
            return true;
        };

        let spellings_of_false: [&[u8]; 5] = [b"", b"0", b"false", b"no", b"off"];
        !spellings_of_false.contains(&value.to_ascii_lowercase().as_slice())
    }
}

/// What a file such as `.git`, `gitdir` or `commondir` says.
#[derive(Clone)]
pub(super) enum Pointer {
    Missing,
    /// As it is written, so it may be relative.
    To(PathBuf),
    Unreadable(String),
}

pub(super) struct Reader {
    /// Both are keyed by paths that are free of links.
    configs: BTreeMap<PathBuf, Rc<Config>>,
    pointers: BTreeMap<PathBuf, Pointer>,
    bytes: Allowance,
    settings: Allowance,
    steps: Allowance,
    names: Allowance,
    folders: Allowance,
}

impl Reader {
    pub(super) fn new() -> Self {
        Self {
            configs: BTreeMap::new(),
            pointers: BTreeMap::new(),
            bytes: bounds::BYTES,
            settings: bounds::SETTINGS,
            steps: bounds::STEPS,
            names: bounds::NAMES,
            folders: bounds::FOLDERS,
        }
    }

    pub(super) fn resolve(&mut self, path: &Path) -> Result<ResolvedPath> {
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(refusal(path, "the path is too long"));
        }

        let resolved = disk::resolve(path).map_err(|error| refusal(path, error))?;
        self.steps.spend(resolved.steps.len() + 1, path)?;
        Ok(resolved)
    }

    /// Charges for a path that a file has named. One file can be made to name it many times.
    pub(super) fn count_path(&mut self, path: &Path) -> Result<()> {
        self.bytes.spend(path.as_os_str().len(), path)?;
        self.steps.spend(1, path)
    }

    pub(super) fn count_settings(&mut self, count: usize, file: &Path) -> Result<()> {
        self.settings.spend(count, file)
    }

    pub(super) fn config(&mut self, path: &Path) -> Result<Rc<Config>> {
        let file = self.resolve(path)?.end;
        let config = match self.configs.get(&file) {
            Some(known) => Rc::clone(known),
            None => Rc::new(self.read_config(&file)?),
        };

        self.count_settings(config.weight(), path)?;
        self.configs.insert(file, Rc::clone(&config));
        Ok(config)
    }

    fn read_config(&mut self, file: &Path) -> Result<Config> {
        let text = match self.read(file)? {
            Ok(text) => text,
            Err(error) if disk::is_absence(&error) => return Ok(Config::default()),
            Err(error) => {
                return Ok(Config {
                    settings: Vec::new(),
                    fault: Some(error.to_string()),
                });
            }
        };

        let parsed = parse(&text, Blanks::Kept);
        let fault = match parsed.fault {
            None => None,
            Some(Fault::BadLine(line)) => Some(format!("git would not understand line {line}")),
            Some(Fault::KeysTooLong) => return Err(refusal(file, "its keys are too long")),
        };

        // We do not know the version of the owner's git, so both readings count.
        let mut settings = Vec::new();
        if parsed.settings.iter().any(depends_on_the_version) {
            settings = parse(&text, Blanks::MadeSpaces).settings;
        }
        settings.extend(parsed.settings);
        Ok(Config { settings, fault })
    }

    pub(super) fn pointer(&mut self, path: &Path) -> Result<Pointer> {
        let file = self.resolve(path)?.end;
        if let Some(known) = self.pointers.get(&file) {
            return Ok(known.clone());
        }

        let pointer = match self.read(&file)? {
            Ok(text) => Pointer::To(pointer_target(&text).into()),
            Err(error) if disk::is_absence(&error) => Pointer::Missing,
            Err(error) => Pointer::Unreadable(error.to_string()),
        };
        self.pointers.insert(file, pointer.clone());
        Ok(pointer)
    }

    /// The outer error is a bound that was passed, and the inner one is the file's own.
    fn read(&mut self, file: &Path) -> Result<io::Result<Vec<u8>>> {
        let text = self.read_start(file, MAX_FILE_BYTES + 1)?;
        if text.as_ref().is_ok_and(|text| text.len() > MAX_FILE_BYTES) {
            let cause = format!("it has more than {MAX_FILE_BYTES} bytes");
            return Err(refusal(file, cause));
        }
        Ok(text)
    }

    /// The errors are as those of `read`.
    pub(super) fn read_start(&mut self, file: &Path, most: usize) -> Result<io::Result<Vec<u8>>> {
        let text = disk::read_start(file, most);
        if let Ok(text) = &text {
            self.bytes.spend(text.len(), file)?;
        }
        Ok(text)
    }

    /// The entries that are wanted, sorted. A folder that is missing has none.
    ///
    /// The errors are as those of `read`.
    pub(super) fn list(
        &mut self,
        folder: &Path,
        is_wanted: fn(&DirEntry) -> bool,
    ) -> Result<io::Result<Vec<PathBuf>>> {
        let listing = match fs::read_dir(folder) {
            Ok(listing) => listing,
            Err(error) if disk::is_absence(&error) => return Ok(Ok(Vec::new())),
            Err(error) => return Ok(Err(error)),
        };

        let mut paths = Vec::new();
        for entry in listing {
            self.names.spend(1, folder)?;
            match entry {
                Ok(entry) if is_wanted(&entry) => paths.push(entry.path()),
                Ok(_) => {}
                Err(error) => return Ok(Err(error)),
            }
        }
        paths.sort();
        Ok(Ok(paths))
    }

    /// Links to folders are left out. The errors are as those of `read`.
    pub(super) fn subfolders(&mut self, folder: &Path) -> Result<io::Result<Vec<PathBuf>>> {
        let is_folder = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
        let found = self.list(folder, is_folder)?;
        if let Ok(found) = &found {
            self.folders.spend(found.len(), folder)?;
        }
        Ok(found)
    }
}

fn depends_on_the_version(setting: &Setting) -> bool {
    let value = setting.value.as_deref().unwrap_or_default();
    value.contains(&b'\t') || value.contains(&b'\r')
}

/// Git takes the whole of the file but for the line ends at its end, so a path may have several
/// lines, or end in a space.
pub(super) fn pointer_target(text: &[u8]) -> &Path {
    let mut target = text.strip_prefix(POINTER_PREFIX).unwrap_or(text);
    while let [rest @ .., b'\n' | b'\r'] = target {
        target = rest;
    }
    as_path(before_nul(target))
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}
