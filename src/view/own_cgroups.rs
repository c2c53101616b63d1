//! Shows the cgroups that we run in. The JVM and others read their limits there, and would otherwise
//! size their heaps and thread pools by the whole machine.

use super::disk;
use super::machine::Machine;
use super::mountinfo::{self, CgroupMount, Version};
use super::mounts::MountTable;
use super::options::{Isolation, Options};
use crate::plan::{Mount, ShownCgroup};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const USUAL_PLACE: &str = "/sys/fs/cgroup";
/// In version 1, only the hierarchies with one of these are shown.
const CONTROLLERS: [&str; 6] = ["blkio", "cpu", "cpuacct", "cpuset", "memory", "pids"];

/// Returns what full isolation is to mount. Landlock needs only rows in the table.
pub(super) fn show(
    asked: &Options,
    machine: &Machine,
    mounts: &mut MountTable,
) -> Vec<ShownCgroup> {
    // Commands then run in another cgroup than ours. And what the owner says of these files stands.
    let usual_place = machine.system_path(USUAL_PLACE);
    if asked.cgroup.is_some() || is_named(&usual_place, asked, mounts) {
        return Vec::new();
    }

    let mut cgroups = find(machine);
    cgroups.retain(|cgroup| cgroup.place.starts_with(&usual_place));

    if mounts.tier() != Isolation::Full {
        for cgroup in cgroups {
            mounts.show_if_present(&cgroup.own, Mount::Read);
        }
        return Vec::new();
    }

    // As from `cpu` to `cpu,cpuacct`.
    for name in CONTROLLERS {
        if let Ok(way) = disk::resolve(&usual_place.join(name))
            && cgroups.iter().any(|cgroup| cgroup.place == way.end)
        {
            mounts.add_links(way.links);
        }
    }
    cgroups
}

/// Whether the owner shows or hides any of the folder.
fn is_named(folder: &Path, asked: &Options, mounts: &MountTable) -> bool {
    let overlaps = |path: &PathBuf| {
        let path = disk::real_path(&mounts.workspace().join(path));
        path.is_some_and(|path| path.starts_with(folder) || folder.starts_with(path))
    };
    mounts.is_partly_shown(folder) || asked.hide.iter().any(overlaps)
}

/// Where a machine has both versions, the limits are in the first.
fn find(machine: &Machine) -> Vec<ShownCgroup> {
    let read = |file| fs::read(machine.system_path(file)).unwrap_or_default();
    let memberships = read("/proc/self/cgroup");

    let mut of_v1 = Vec::new();
    let mut of_v2 = Vec::new();
    for mount in mountinfo::parse(&read("/proc/self/mountinfo")) {
        let found = match mount.version {
            Version::One(_) => &mut of_v1,
            Version::Two => &mut of_v2,
        };

        // A later mount covers an earlier one.
        found.retain(|earlier: &ShownCgroup| earlier.place != mount.place);
        let mut lines = memberships.split(|&byte| byte == b'\n');
        if let Some(own) = lines.find_map(|line| own_folder(line, &mount)) {
            let place = mount.place;
            found.push(ShownCgroup { own, place });
        }
    }
    if of_v1.is_empty() { of_v2 } else { of_v1 }
}

/// Our folder in the mount, if this line, `NUMBER:CONTROLLERS:PATH`, is about its hierarchy.
fn own_folder(line: &[u8], mount: &CgroupMount) -> Option<PathBuf> {
    let mut fields = line.splitn(3, |&byte| byte == b':');
    let controllers = str::from_utf8(fields.nth(1)?).ok()?;
    let cgroup = Path::new(OsStr::from_bytes(fields.next()?));

    let is_about_it = match &mount.version {
        Version::One(options) => controllers
            .split(',')
            .any(|name| CONTROLLERS.contains(&name) && options.iter().any(|it| it == name)),
        Version::Two => controllers.is_empty(),
    };

    // A cgroup outside our cgroup namespace has `..` in its path.
    let below = cgroup.strip_prefix(&mount.root).ok()?;
    let is_within = !below.iter().any(|name| name == "..");
    let folder: PathBuf = mount.place.join(below).components().collect();
    (is_about_it && is_within && folder.is_dir()).then_some(folder)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::sample::{NOTHING, Sample};

    /// Each mount is its root, its place below the usual one, and its type and options.
    fn machine_with(memberships: &str, table: &[(&str, &str, &str)]) -> Sample {
        let sample = Sample::new();
        let mut lines = String::new();
        for (root, place, kind) in table {
            let place = format!("sys/fs/cgroup{place}");
            sample.folder(&format!("{place}/a:b"));
            let place = sample.path(&place);
            lines += &format!("1 2 0:3 {root} {} rw shared:4 - {kind}\n", place.display());
        }
        sample.file("proc/self/mountinfo", &lines);
        sample.file("proc/self/cgroup", memberships);
        sample
    }

    fn shown(sample: &Sample) -> Vec<String> {
        let mut mounts = sample.mounts(Isolation::Full, &[]);
        let cgroups = show(&sample.asked, &sample.machine, &mut mounts);
        sample.names(cgroups.iter().map(|cgroup| &cgroup.own))
    }

    #[test]
    fn version_two_is_found_whatever_part_of_it_is_mounted() {
        for (root, ours, expected) in [
            ("/", "/a:b", Some("sys/fs/cgroup/a:b")),
            ("/", "/", Some("sys/fs/cgroup")),
            ("/box", "/box/a:b", Some("sys/fs/cgroup/a:b")),
            ("/box", "/other", None),
            ("/", "/..", None),
        ] {
            let sample = machine_with(&format!("0::{ours}\n"), &[(root, "", "cgroup2 none rw")]);
            assert_eq!(shown(&sample), expected.as_slice(), "{ours}");
        }
    }

    #[test]
    fn of_version_one_the_hierarchies_with_limits_are_shown_with_their_links() {
        let sample = machine_with(
            "3:name=systemd:/a:b\n2:memory:/a:b\n1:cpu,cpuacct:/\n0::/a:b\n",
            &[
                ("/", "/unified", "cgroup2 none rw"),
                ("/", "/systemd", "cgroup none rw,name=systemd"),
                ("/", "/cpu,cpuacct", "cgroup none rw,cpu,cpuacct"),
                ("/", "/memory", "cgroup none rw,memory"),
            ],
        );
        let expected = ["sys/fs/cgroup/cpu,cpuacct", "sys/fs/cgroup/memory/a:b"];
        assert_eq!(shown(&sample), expected);

        sample.link("sys/fs/cgroup/cpu", "cpu,cpuacct");
        let (plan, _) = sample.decide(Isolation::Full).unwrap();
        let expected = ["\"cpu,cpuacct\" sys/fs/cgroup/cpu"];
        assert_eq!(sample.links(&plan.links), expected);
    }

    #[test]
    fn nothing_is_shown_if_the_owner_hides_it_or_gives_commands_another_cgroup() {
        let mut sample = machine_with("0::/\n", &[("/", "", "cgroup2 none rw")]);
        assert_eq!(shown(&sample), ["sys/fs/cgroup"]);

        for hidden in ["sys", "sys/fs/cgroup/a:b"] {
            sample.asked.hide = vec![sample.path(hidden)];
            assert_eq!(shown(&sample), NOTHING);
        }

        sample.asked.hide.clear();
        sample.asked.cgroup = Some(sample.path("sys/fs/cgroup/a:b"));
        assert_eq!(shown(&sample), NOTHING);
    }
}
