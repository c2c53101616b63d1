//! Passes on the certificates that the owner's variables name, such as a company's authority.
//!
//! A key may lie beside such a file, or in it. So what commands cannot read anyway is not shown.
//! They get a copy that holds nothing but the certificates, and the variable names that.

use super::disk;
use super::environment::Variables;
use super::machine::Machine;
use super::mounts::MountTable;
use crate::plan::PlannedFile;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};

/// Each names a file or a folder.
const VARIABLES: [&str; 7] = [
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    LIST_VARIABLE,
    "SSL_CERT_FILE",
];
/// This one may name several, as `PATH` does.
const LIST_VARIABLE: &str = "SSL_CERT_DIR";
/// These count without any variable, and have too many links to follow at each start.
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];
const LABELS: [&str; 3] = ["CERTIFICATE", "TRUSTED CERTIFICATE", "X509 CERTIFICATE"];

/// For all files together.
const MAX_BYTES: usize = 8 << 20;
/// In each folder.
const MAX_ENTRIES: usize = 4096;

pub(super) struct Certificates<'a> {
    machine: &'a Machine,
    mounts: &'a MountTable,
    hidden: &'a BTreeSet<PathBuf>,
    /// Where the copies go.
    folder: &'a Path,
    /// For each path that was named, what commands get in its place.
    given: Vec<(PathBuf, Option<PathBuf>)>,
    bytes_left: usize,
    pub(super) copies: Vec<PlannedFile>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Certificates<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        mounts: &'a MountTable,
        hidden: &'a BTreeSet<PathBuf>,
        folder: &'a Path,
    ) -> Self {
        Self {
            machine,
            mounts,
            hidden,
            folder,
            given: Vec::new(),
            bytes_left: MAX_BYTES,
            copies: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Adds the variables that lead to a certificate, unless `env` has them already.
    pub(super) fn pass_on(&mut self, env: &mut Variables) {
        for name in VARIABLES {
            let Some(value) = self.machine.variable(name) else {
                continue;
            };
            if env.contains_key(OsStr::new(name)) {
                continue;
            }

            let named = match name {
                LIST_VARIABLE => std::env::split_paths(value).collect(),
                _ => vec![PathBuf::from(value)],
            };
            let given = named.iter().filter_map(|path| self.give(path));
            let given: Vec<_> = given.map(PathBuf::into_os_string).collect();
            if !given.is_empty() {
                env.insert(name.into(), given.join(OsStr::new(":")));
            }
        }
    }

    /// The path at which commands find the certificates of this file or folder.
    fn give(&mut self, named: &Path) -> Option<PathBuf> {
        let named = path::absolute(named).ok().filter(|named| named.exists())?;
        if let Some((_, known)) = self.given.iter().find(|(path, _)| *path == named) {
            return known.clone();
        }

        let files = self.files_at(&named);
        let is_readable = |path: &PathBuf| self.is_readable(path);
        let given = if is_readable(&named) && files.iter().all(is_readable) {
            Some(named.clone())
        } else {
            self.copy(&named, &files)
        };
        self.given.push((named, given.clone()));
        given
    }

    fn files_at(&self, named: &Path) -> Vec<PathBuf> {
        if !named.is_dir() {
            return vec![named.into()];
        }
        let is_the_systems = |folder: &&str| named == self.machine.system_path(folder);
        if SYSTEM_FOLDERS.iter().any(is_the_systems) && self.is_readable(named) {
            return Vec::new();
        }

        let entries = disk::entries(named).take(MAX_ENTRIES);
        entries.map(|entry| entry.path()).collect()
    }

    fn is_readable(&self, path: &Path) -> bool {
        let is_hidden = |real: &Path| real.ancestors().any(|above| self.hidden.contains(above));
        self.mounts.can_reach(path) && disk::resolve(path).is_ok_and(|to| !is_hidden(&to.end))
    }

    /// Files in a folder keep their names, by which OpenSSL finds them.
    fn copy(&mut self, named: &Path, files: &[PathBuf]) -> Option<PathBuf> {
        let own_folder = self.folder.join(self.given.len().to_string());

        let mut last_copy = None;
        for file in files {
            if let Some(text) = self.read(file) {
                let path = own_folder.join(file.file_name()?);
                last_copy = Some(path.clone());
                self.copies.push(PlannedFile { path, text });
            }
        }

        let copy = last_copy?;
        Some(if named.is_dir() { own_folder } else { copy })
    }

    /// The certificates in a file, if there are any.
    fn read(&mut self, file: &Path) -> Option<String> {
        // A link that a command may have made opens nothing.
        let is_planted = self.mounts.may_have_planted_link(file);
        if (is_planted && !self.is_readable(file)) || self.bytes_left == 0 {
            return None;
        }

        let start = disk::read_start(file, self.bytes_left).ok()?;
        self.bytes_left -= start.len();
        if self.bytes_left == 0 {
            self.warnings.push(format!(
                "commands lack some certificates, because the files come to more than \
                 {MAX_BYTES} bytes at {file:?}"
            ));
        }

        let text = certificates_in(&String::from_utf8_lossy(&start));
        (!text.is_empty()).then_some(text)
    }
}

/// The whole and well-formed blocks of PEM text that are certificates.
fn certificates_in(text: &str) -> String {
    let mut certificates = String::new();
    let mut open_label = None;
    let mut body = String::new();

    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if open_label.is_some() && line.bytes().all(is_base64) {
            body += line;
            body += "\n";
            continue;
        }

        // Any other line ends the block, so one that lacks its end takes no key with it.
        if let Some(label) = open_label
            && label_of(line, "-----END ") == Some(label)
        {
            certificates += &format!("-----BEGIN {label}-----\n{body}{line}\n");
        }
        open_label = label_of(line, "-----BEGIN ");
        body.clear();
    }
    certificates
}

fn label_of<'a>(line: &'a str, start: &str) -> Option<&'a str> {
    let label = line.strip_prefix(start)?.strip_suffix("-----")?;
    LABELS.contains(&label).then_some(label)
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Mount;
    use crate::view::options::Isolation;
    use crate::view::sample::{NOTHING, Sample};

    const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nYQ==\n-----END CERTIFICATE-----\n";
    const KEY: &str = "-----BEGIN PRIVATE KEY-----\na2V5\n-----END PRIVATE KEY-----\n";

    /// The variables and then the copies. `ws/hidden.pem` is hidden.
    fn passed_on(sample: &Sample) -> Vec<String> {
        let mounts = sample.mounts(Isolation::Full, &[("etc", Mount::Read)]);
        let hidden = BTreeSet::from([sample.path("ws/hidden.pem")]);
        let mut certificates = Certificates::new(&sample.machine, &mounts, &hidden, "/c".as_ref());
        let mut env = Variables::new();
        certificates.pass_on(&mut env);

        let mut lines = Vec::new();
        for (name, value) in env {
            lines.push(sample.text(format!("{}={}", name.display(), value.display())));
        }
        for copy in certificates.copies {
            assert_eq!(copy.text, CERTIFICATE);
            lines.push(copy.path.display().to_string());
        }
        lines
    }

    #[test]
    fn nothing_but_whole_certificates_is_copied() {
        let unfinished = "-----BEGIN CERTIFICATE-----\nYQ==\n";
        let stray_end = "-----END CERTIFICATE-----\n";
        let windows = CERTIFICATE.replace('\n', "\r\n");
        let text = format!("note\n{KEY}{windows}{unfinished}{KEY}{stray_end}{CERTIFICATE}");

        assert_eq!(certificates_in(&text), CERTIFICATE.repeat(2));
    }

    #[test]
    fn a_file_is_copied_once_and_only_if_commands_cannot_read_it() {
        let mut sample = Sample::new();
        let both = format!("{KEY}{CERTIFICATE}");
        sample.set_variable("CURL_CA_BUNDLE", sample.file("home/ca.pem", &both));
        sample.set_variable("GIT_SSL_CAINFO", sample.path("home/ca.pem"));
        sample.set_variable("PIP_CERT", sample.file("ws/hidden.pem", &both));
        sample.set_variable("REQUESTS_CA_BUNDLE", sample.path("missing"));
        sample.set_variable("SSL_CERT_FILE", sample.file("etc/ca.pem", &both));

        let expected = [
            "CURL_CA_BUNDLE=/c/0/ca.pem",
            "GIT_SSL_CAINFO=/c/0/ca.pem",
            "PIP_CERT=/c/1/hidden.pem",
            "SSL_CERT_FILE=etc/ca.pem",
            "/c/0/ca.pem",
            "/c/1/hidden.pem",
        ];
        assert_eq!(passed_on(&sample), expected);
    }

    #[test]
    fn a_folder_whose_links_lead_out_of_view_is_copied_without_its_keys() {
        let mut sample = Sample::new();
        sample.link("etc/a/12ab.0", sample.file("home/ca.pem", CERTIFICATE));
        sample.link("etc/a/ca.key", sample.file("home/ca.key", KEY));
        sample.file("etc/b/12ab.0", CERTIFICATE);
        let folders = sample.paths(["etc/a", "missing", "etc/b"]);
        sample.set_variable("SSL_CERT_DIR", std::env::join_paths(folders).unwrap());

        assert_eq!(
            passed_on(&sample),
            ["SSL_CERT_DIR=/c/0:etc/b", "/c/0/12ab.0"]
        );
    }

    #[test]
    fn a_link_that_a_command_may_have_made_opens_nothing() {
        let mut sample = Sample::new();
        let outside = sample.file("home/ca.pem", CERTIFICATE);
        sample.set_variable("PIP_CERT", sample.link("ws/ca.pem", &outside));
        assert_eq!(passed_on(&sample), NOTHING);

        sample.set_variable("PIP_CERT", sample.link("home/link", outside));
        assert_eq!(passed_on(&sample), ["PIP_CERT=/c/0/link", "/c/0/link"]);
    }
}
