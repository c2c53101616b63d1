//! All that is known of particular toolchains, as data. To add one, add a row.
//!
//! A row has a sign by which the toolchain is known, and says what to show of it, and how. Whatever
//! no row names stays out of view.

use super::mise;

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
    // Homebrew. Its `var` holds databases, and its `etc` their passwords.
    Installation {
        sign: Layout::Has("Cellar"),
        parts: HOMEBREW,
    },
    // ... and one of its packages, reached by a link or as `opt/NAME/bin`.
    Installation {
        sign: Layout::Within("Cellar"),
        parts: HOMEBREW,
    },
];

const HOMEBREW: &[&str] = &[
    "Cellar",
    "opt",
    "lib",
    "etc/ca-certificates/cert.pem",
    "etc/openssl@3/cert.pem",
];

/// A folder or file in which a toolchain keeps things for its user, apart from its programs.
pub(super) struct Store {
    pub(super) sign: Sign,
    /// The first of these that is set counts.
    pub(super) moved_by: &'static [Setting],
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
    /// This version manager is on the path, or its shims are.
    Manager(&'static str),
}

/// A variable of the owner's that says where a store is.
pub(super) enum Setting {
    /// It names the store.
    Is(&'static str),
    /// It names a folder, from which this is the way.
    Above(&'static str, &'static str),
    /// The same, but it lists folders as `PATH` does, and the first counts.
    FirstAbove(&'static str, &'static str),
}

/// A path here starts at the store. [`WHOLE`] is the store itself.
pub(super) enum Part {
    Read(&'static str),
    /// What commands add stays in the sandbox. Without full isolation they can add nothing.
    Cache(&'static str),
    /// Hidden, if something else would show it.
    Secret(&'static str),
    /// A folder in a cache that is secret, and that commands need one of their own of.
    Private(&'static str),
    /// Each folder in the store that has a file of this name, read-only.
    EachWith(&'static str),
    /// The store is a file of settings. This variable names a copy of what the function keeps.
    Excerpt(Filter, &'static str),
    /// This variable tells the toolchain to obey the workspace's settings without asking.
    TrustsWorkspace(&'static str),
    /// This variable keeps the toolchain from looking for settings above the workspace. Without
    /// full isolation it would find the owner's there, and fail on them.
    StopsAboveWorkspace(&'static str),
}

/// `None` means that the text is not understood.
pub(super) type Filter = fn(&str) -> Option<String>;

pub(super) const WHOLE: &str = "";

/// How commands' programs are led to a store that is not at its usual place in their home.
pub(super) enum Lead {
    None,
    /// The usual place gets a link to each part.
    Links,
    Variable(&'static str),
    /// The same, for a toolchain that can download nothing beside a read-only store. Without full
    /// isolation it keeps a store of its own, unless `read` or `write` names this one.
    VariableIfWritable(&'static str),
}

pub(super) const STORES: &[Store] = &[
    Store {
        sign: Sign::None,
        moved_by: &[Setting::Is("UV_PYTHON_INSTALL_DIR")],
        in_home: ".local/share/uv/python",
        parts: &[Part::Read(WHOLE)],
        lead: Lead::None,
    },
    Store {
        sign: Sign::Program("cargo"),
        moved_by: &[Setting::Is("RUSTUP_HOME")],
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
        moved_by: &[Setting::Is("CARGO_HOME")],
        in_home: ".cargo",
        parts: &[
            Part::Cache("registry"),
            Part::Cache("git"),
            Part::Secret("credentials"),
            Part::Secret("credentials.toml"),
        ],
        lead: Lead::Links,
    },
    Store {
        sign: Sign::Program("go"),
        moved_by: &[
            Setting::Is("GOMODCACHE"),
            Setting::FirstAbove("GOPATH", "pkg/mod"),
        ],
        in_home: "go/pkg/mod",
        // Go's clones hold their remotes' addresses, and those may hold tokens.
        parts: &[Part::Cache(WHOLE), Part::Private("cache/vcs")],
        lead: Lead::VariableIfWritable("GOMODCACHE"),
    },
    Store {
        sign: Sign::None,
        moved_by: &[
            Setting::Is("PLAYWRIGHT_BROWSERS_PATH"),
            Setting::Above("XDG_CACHE_HOME", "ms-playwright"),
        ],
        in_home: ".cache/ms-playwright",
        // The other folders are browsers' profiles, with their cookies.
        parts: &[Part::EachWith("INSTALLATION_COMPLETE")],
        lead: Lead::Links,
    },
    Store {
        sign: Sign::Manager("mise"),
        moved_by: &[
            Setting::Is("MISE_DATA_DIR"),
            Setting::Above("XDG_DATA_HOME", "mise"),
        ],
        in_home: ".local/share/mise",
        parts: &[
            Part::Read("installs"),
            Part::Read("plugins"),
            Part::Read("shims"),
        ],
        lead: Lead::Variable("MISE_DATA_DIR"),
    },
    Store {
        sign: Sign::Manager("mise"),
        moved_by: &[
            Setting::Is("MISE_GLOBAL_CONFIG_FILE"),
            Setting::Above("MISE_CONFIG_DIR", "config.toml"),
            Setting::Above("XDG_CONFIG_HOME", "mise/config.toml"),
        ],
        in_home: ".config/mise/config.toml",
        parts: &[
            Part::Excerpt(mise::tools_only, "MISE_GLOBAL_CONFIG_FILE"),
            Part::TrustsWorkspace("MISE_TRUSTED_CONFIG_PATHS"),
            Part::StopsAboveWorkspace("MISE_CEILING_PATHS"),
        ],
        lead: Lead::None,
    },
];
