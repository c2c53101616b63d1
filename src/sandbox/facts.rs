//! What is true of a running local sandbox. Decisions read this; the journal only prints it.

use crate::net::CompanyProxy;
use crate::plan::{Mount, Plan};
use crate::view::{Decision, Isolation, MountTable, Network, Options, PublishedPort};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub(crate) struct SandboxFacts {
    pub(crate) workspace: PathBuf,
    /// The tier in force, which is never `Auto`.
    pub(crate) isolation: Isolation,
    /// The Landlock ABI in use, or 0 for none.
    pub(crate) landlock_abi: u32,
    pub(crate) network: Network,
    pub(crate) published: Vec<PublishedPort>,
    /// The `host:port` of the upstream proxy.
    pub(crate) upstream: Option<String>,
    pub(crate) ask_network: bool,
    pub(crate) read_only: bool,
    /// The host's files and folders that commands can read and not change.
    pub(crate) readable: Vec<PathBuf>,
    pub(crate) writable: Vec<PathBuf>,
    /// The repository's git folder, if it is shown from outside the workspace.
    pub(super) git_folder: Option<PathBuf>,
    /// What is hidden within those.
    pub(crate) hidden: Vec<PathBuf>,
    /// What lies within those and is replaced by an empty folder of the sandbox's own.
    pub(crate) replaced: Vec<PathBuf>,
    /// Without the values, which may be keys.
    pub(crate) variable_names: Vec<String>,
    pub(crate) memory_mib: Option<u64>,
    pub(crate) processes: Option<u64>,
    pub(crate) file_mib: Option<u64>,
    pub(crate) tmp_mib: Option<u64>,
    /// The delegated folder that holds the commands' cgroup.
    pub(crate) cgroup: Option<PathBuf>,
    pub(crate) total_memory_mib: Option<u64>,
    pub(crate) cpu_percent: Option<u64>,
    pub(crate) warm_helper: bool,
    /// The folder on the host that holds the kept home.
    pub(crate) kept_home: Option<PathBuf>,
    /// The folder on the host that takes the writes to the workspace.
    pub(crate) stage: Option<PathBuf>,
    /// What cannot be guarded.
    pub(super) warnings: Vec<String>,
}

impl SandboxFacts {
    pub(super) fn new(asked: &Options, plan: &Plan, decision: &Decision) -> Self {
        let mounts = &decision.mounts;
        let default_network = if mounts.tier() == Isolation::Full {
            Network::Off
        } else {
            Network::Host
        };
        let network = match asked.allow_list() {
            Some(entries) => Network::Allow(entries),
            None => asked.network.clone().unwrap_or(default_network),
        };
        let upstream = asked
            .upstream
            .as_ref()
            .and_then(|url| CompanyProxy::parse(url).ok());
        let names = decision.env.keys();

        Self {
            workspace: mounts.workspace().into(),
            isolation: mounts.tier(),
            landlock_abi: plan.landlock_abi,
            network,
            published: asked.publish.clone(),
            upstream: upstream.as_ref().map(CompanyProxy::address),
            ask_network: asked.ask_network,
            read_only: asked.read_only,
            readable: shown_as(mounts, &[Mount::Read, Mount::Cache]),
            writable: shown_as(mounts, &[Mount::Write]),
            git_folder: decision.git_folder.clone(),
            hidden: decision.guards.hidden().iter().cloned().collect(),
            replaced: shown_as(mounts, &[Mount::Private]),
            variable_names: names.map(|name| name.to_string_lossy().into()).collect(),
            memory_mib: asked.memory_mib,
            processes: asked.processes,
            file_mib: asked.file_mib,
            tmp_mib: plan.view.as_ref().map(|view| view.private_bytes >> 20),
            cgroup: plan.cgroup.clone().map(|planned| planned.delegated),
            total_memory_mib: asked.total_memory_mib,
            cpu_percent: asked.cpu_percent,
            warm_helper: asked.warm_helper,
            kept_home: plan.kept_home.as_ref().map(|kept| kept.store.clone()),
            stage: plan.stage.as_ref().map(|stage| stage.folder.clone()),
            warnings: decision.warnings.clone(),
        }
    }

    /// Whether commands see the host's own file at this path. The nearest folder above it decides.
    pub(super) fn shows(&self, path: &Path) -> bool {
        for above in path.ancestors().map(Path::to_owned) {
            if self.replaced.contains(&above) {
                return false;
            }
            if self.readable.contains(&above) || self.writable.contains(&above) {
                return true;
            }
        }
        false
    }

    /// As the journal's `start` record has it.
    pub(super) fn describe(&self, python: &str) -> Value {
        let mut description = json!({
            "workspace": self.workspace.to_string_lossy(),
            "python": python,
            "isolation": self.isolation,
            "landlockAbi": self.landlock_abi,
            "readOnly": self.read_only,
            "read": as_text(&self.readable),
            "write": as_text(&self.writable),
            "hide": as_text(&self.hidden),
            "network": self.network,
            "env": self.variable_names,
            "memoryMiB": self.memory_mib,
            "processes": self.processes,
            "fileMiB": self.file_mib,
            "tmpMiB": self.tmp_mib,
            "warmHelper": self.warm_helper,
        });

        if let Some(address) = &self.upstream {
            description["upstream"] = json!(address);
        }
        if self.ask_network {
            description["askNetwork"] = json!(true);
        }
        if let Some(folder) = &self.kept_home {
            description["keptHome"] = json!(folder.to_string_lossy());
        }
        if let Some(folder) = &self.stage {
            description["stage"] = json!(folder.to_string_lossy());
        }
        if !self.published.is_empty() {
            let ports = self.published.iter().map(ToString::to_string);
            description["publish"] = ports.collect();
        }
        if let Some(cgroup) = &self.cgroup {
            description["cgroup"] = json!(cgroup.to_string_lossy());
            description["totalMemoryMiB"] = json!(self.total_memory_mib);
            description["cpuPercent"] = json!(self.cpu_percent);
        }
        description
    }
}

fn shown_as(mounts: &MountTable, kinds: &[Mount]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (path, mount) in mounts.shown() {
        if kinds.contains(mount) {
            paths.push(path.clone());
        }
    }
    paths
}

/// serde refuses a path that is not UTF-8.
fn as_text(paths: &[PathBuf]) -> Vec<Cow<'_, str>> {
    paths.iter().map(|path| path.to_string_lossy()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::Sample;
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    fn facts_of(sample: &Sample, tier: Isolation) -> SandboxFacts {
        let (plan, decision) = sample.decide(tier).unwrap();
        SandboxFacts::new(&sample.asked, &plan, &decision)
    }

    #[test]
    fn the_description_has_every_fact_and_no_variables_value() {
        let mut sample = Sample::new();
        sample.program("home/.cargo/bin/cargo");
        sample.folder("home/.cargo/git");
        sample.set_variable("PATH", sample.path("home/.cargo/bin"));
        sample.asked.read_only = true;
        sample.asked.write = vec![sample.folder("out")];
        sample.asked.hide = vec![sample.file("ws/.env", "")];
        sample.asked.network = Some(Network::Allow(vec!["example.org:443".into()]));
        sample.asked.env.insert("KEY".into(), "secret".into());
        sample.asked.memory_mib = Some(1);
        sample.asked.processes = Some(2);
        sample.asked.file_mib = Some(3);
        sample.asked.tmp_mib = Some(4);

        let description = facts_of(&sample, Isolation::Full).describe("python3");

        let expected = json!({
            "workspace": "ws",
            "python": "python3",
            "isolation": "full",
            "landlockAbi": 6,
            "readOnly": true,
            "read": ["home/.cargo/bin", "home/.cargo/git", "ws"],
            "write": ["out"],
            "hide": ["ws/.env"],
            "network": {"allow": ["example.org:443"]},
            "env": [
                "HOME", "JAVA_TOOL_OPTIONS", "KEY", "LANG", "LOGNAME", "PATH", "SHELL",
                "TERM", "TMPDIR", "USER",
            ],
            "memoryMiB": 1,
            "processes": 2,
            "fileMiB": 3,
            "tmpMiB": 4,
            "warmHelper": false,
        });
        assert_eq!(sample.text(description), expected.to_string());
    }

    #[test]
    fn only_full_isolation_has_the_network_off_by_default_and_bounded_temporary_space() {
        let sample = Sample::new();
        assert_eq!(facts_of(&sample, Isolation::Full).network, Network::Off);

        for tier in [Isolation::Landlock, Isolation::None] {
            assert_eq!(facts_of(&sample, tier).network, Network::Host);
            assert_eq!(facts_of(&sample, tier).tmp_mib, None);
        }
    }

    #[test]
    fn the_nearest_folder_decides_whether_a_path_is_shown() {
        let facts = SandboxFacts {
            readable: vec!["/opt".into()],
            replaced: vec!["/opt/app".into()],
            writable: vec!["/opt/app/ws".into()],
            ..facts_of(&Sample::new(), Isolation::Full)
        };

        assert!(facts.shows(Path::new("/opt/other")));
        assert!(facts.shows(Path::new("/opt/app/ws/file")));
        assert!(!facts.shows(Path::new("/opt/app/file")));
        assert!(!facts.shows(Path::new("/srv")));
    }

    #[test]
    fn a_path_that_is_not_utf8_is_still_described() {
        let path = PathBuf::from(OsStr::from_bytes(b"/a\xff"));
        assert_eq!(as_text(&[path]), ["/a\u{fffd}"]);
    }
}
