//! All that is known of particular toolchains, as data. To add one, add a row.
//!
//! A row has a sign by which the toolchain is known, and says what to show of it, and how. Whatever
//! no row names stays out of view.

/// The names of an installation's folder of programs.
pub(super) const PROGRAM_FOLDERS: [&str; 3] = ["bin", "sbin", "shims"];
/// What lies beside `bin` in an installation, a virtualenv, a JDK or a version manager's root.
pub(super) const PARTS: [&str; 17] = [
    "bin",
    "sbin",
    "lib",
    "lib64",
    "libexec",
    "include",
    "share",
    "ssl",
    "pyvenv.cfg",
    "jmods",
    "release",
    "shims",
    "versions",
    "version",
    "plugins",
    "pyenv.d",
    "installs",
];
/// In the home and in `~/.local`, `share` and the like hold the user's data.
pub(super) const PARTS_IN_THE_HOME: [&str; 2] = ["bin", "lib"];

/// uv's users seldom activate a virtualenv, and uv deletes one whose interpreter it cannot see.
pub(super) const WORKSPACE_PYTHONS: [&str; 2] = [".venv/bin/python", "venv/bin/python"];

/// A kind of installation, which is found by way of its programs. Its parts are read-only.
pub(super) struct Installation {
    pub(super) sign: Layout,
    pub(super) parts: &'static [&'static str],
}

pub(super) enum Layout {
    /// The folder above `bin` has this path. The row's parts lie there, beside the usual ones.
    Has(&'static str),
    /// The program lies somewhere in a folder of this name. The row's parts start beside the
    /// outermost such folder, and take the place of the usual ones.
    Within(&'static str),
}

pub(super) const INSTALLATIONS: &[Installation] = &[
    Installation {
        sign: Layout::Has("bin/java"),
        parts: &["conf"],
    },
    Installation {
        sign: Layout::Has("bin/mvn"),
        parts: &["conf", "boot"],
    },
    // Go.
    Installation {
        sign: Layout::Has("pkg/tool"),
        parts: &["pkg", "src", "api", "go.env", "VERSION"],
    },
    Installation {
        sign: Layout::Has("conda-meta"),
        parts: &["x86_64-conda-linux-gnu", "aarch64-conda-linux-gnu"],
    },
    Installation {
        sign: Layout::Within("node_modules"),
        parts: &["node_modules"],
    },
];

/// A folder in which a toolchain keeps things for its user, apart from its programs.
pub(super) struct Store {
    pub(super) sign: Sign,
    /// Each variable that moves the folder, with the way from its value. The first that is set
    /// counts.
    pub(super) moved_by: &'static [(&'static str, &'static str)],
    /// Where it lies otherwise.
    pub(super) in_home: &'static str,
    pub(super) parts: &'static [Part],
    pub(super) lead: Lead,
}

pub(super) enum Sign {
    /// It is enough that the parts exist.
    None,
    /// This program is on the path.
    Program(&'static str),
}

/// Each has a path that starts at the store. [`WHOLE`] is the store itself.
pub(super) enum Part {
    Read(&'static str),
    /// What commands add stays in the sandbox. Without full isolation they can add nothing.
    Cache(&'static str),
    /// Hidden, if something else would show it.
    Secret(&'static str),
}

pub(super) const WHOLE: &str = "";

/// How commands' programs are led to a store that is not at its usual place in their home.
pub(super) enum Lead {
    None,
    /// The usual place gets a link to each part.
    Links,
    Variable(&'static str),
}

pub(super) const STORES: &[Store] = &[
    Store {
        sign: Sign::None,
        moved_by: &[("UV_PYTHON_INSTALL_DIR", WHOLE)],
        in_home: ".local/share/uv/python",
        parts: &[Part::Read(WHOLE)],
        lead: Lead::None,
    },
    Store {
        sign: Sign::Program("cargo"),
        moved_by: &[("RUSTUP_HOME", WHOLE)],
        in_home: ".rustup",
        parts: &[
            Part::Read("toolchains"),
            Part::Read("settings.toml"),
            // Rustup fails if it can neither find nor make this.
            Part::Read("update-hashes"),
        ],
        lead: Lead::Variable("RUSTUP_HOME"),
    },
    Store {
        sign: Sign::Program("cargo"),
        moved_by: &[("CARGO_HOME", WHOLE)],
        in_home: ".cargo",
        parts: &[
            Part::Cache("registry"),
            Part::Cache("git"),
            Part::Secret("credentials"),
            Part::Secret("credentials.toml"),
        ],
        lead: Lead::Links,
    },
];
