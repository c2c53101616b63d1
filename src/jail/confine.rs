//! Carries a [`Plan`] out, in order, and names the step that fails.

use crate::error::{Context, Error, Result};
use crate::plan::{Guard, Mount, Plan, View};
use crate::sys::landlock::Ruleset;
use crate::sys::mount::{self, Tree};
use crate::sys::{fd, rights, seccomp, socket};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

const DEVICES: [&str; 6] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
];
/// A folder that no command can enter. It holds the temporary space, the masks and the pins.
const INTERNAL_DIR: &str = "/.agent-socket";

/// For the warden: its next child becomes the first process of a new pid namespace.
pub(super) fn enter_user_namespace() -> Result<()> {
    let (uid, gid) = (rights::uid(), rights::gid());
    mount::unshare(mount::CLONE_NEWUSER | mount::CLONE_NEWPID)
        .context("cannot make a user namespace")?;
    [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{uid} {uid} 1")),
        ("gid_map", format!("{gid} {gid} 1")),
    ]
    .into_iter()
    .try_for_each(|(file, text)| {
        fs::write(format!("/proc/self/{file}"), text).context(format_args!("cannot write {file}"))
    })
}

/// For the supervisor: confines it for good. Returns its new mount namespace, if it has one.
pub(super) fn apply(plan: &Plan, cookie: u64) -> Result<Option<File>> {
    let namespace = plan.view.as_ref().map(build_view).transpose()?;
    furnish(plan).context("cannot make the private folders")?;
    if let Some(view) = &plan.view {
        mount::set_read_only(Path::new("/")).context("cannot make the root read-only")?;
        view.guards.iter().try_for_each(guard)?;
        // Jobs inherit these. Through the host's /dev/null, root's could change that device's mode.
        let null = File::options().read(true).write(true).open("/dev/null")?;
        (0..3).try_for_each(|number| fd::replace_stdio(number, null.as_fd()))?;
    }
    rights::forbid_tracing()?;
    if plan.confined {
        // Opened while we still have the right to reach every path.
        let rules = (plan.landlock > 0)
            .then(|| landlock_rules(plan))
            .transpose()?;
        rights::drop_all().context("cannot drop capabilities")?;
        rules
            .map(Ruleset::enforce)
            .transpose()
            .context("cannot apply Landlock")?;
        seccomp::install(cookie).context("cannot install the seccomp filter")?;
    }
    Ok(namespace)
}

fn landlock_rules(plan: &Plan) -> Result<Ruleset> {
    let rules = Ruleset::new(plan.landlock).context("cannot use Landlock")?;
    for (path, access) in &plan.grants {
        // What cannot be found is not granted, which is the safe side.
        if let Ok(place) = fd::locate(path) {
            rules
                .allow(&place, *access)
                .context(format_args!("cannot allow {}", path.display()))?;
        }
    }
    Ok(rules)
}

fn furnish(plan: &Plan) -> io::Result<()> {
    plan.folders.iter().try_for_each(fs::create_dir_all)?;
    let is_free = |path: &Path| path.symlink_metadata().is_err();
    let make_parent = |path: &Path| path.parent().map_or(Ok(()), fs::create_dir_all);
    for (path, target) in plan.links.iter().filter(|(path, _)| is_free(path)) {
        make_parent(path).and_then(|()| symlink(target, path))?;
    }
    for (path, text) in plan.files.iter().filter(|(path, _)| is_free(path)) {
        make_parent(path).and_then(|()| fs::write(path, text))?;
    }
    Ok(())
}

/// A path of the new root, which is the current folder until the pivot.
fn inside(path: impl AsRef<Path>) -> PathBuf {
    Path::new(".").join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

fn make_mount_point(at: &Path, folder: bool) -> io::Result<()> {
    match at.parent() {
        _ if at.exists() => Ok(()),
        Some(parent) if !folder => fs::create_dir_all(parent)
            .and_then(|()| File::create_new(at))
            .map(drop),
        _ => fs::create_dir_all(at),
    }
}

fn mount_new(kind: &str, at: &str, options: &str) -> Result<()> {
    fs::create_dir_all(inside(at))
        .and_then(|()| mount::new(kind, &inside(at), options))
        .context(format_args!("cannot mount {at}"))
}

fn build_view(view: &View) -> Result<File> {
    enter_namespaces(view).map_err(Error::into_unsupported)?;
    // Everything is copied first, because the new root is built over /dev.
    let devices = DEVICES
        .iter()
        .map(Path::new)
        .filter(|path| path.exists())
        .map(|path| (path, Mount::Read));
    let mut mounts = Vec::new();
    for (path, kind) in devices.chain(
        view.mounts
            .iter()
            .map(|(path, kind)| (path.as_path(), *kind)),
    ) {
        let tree = (kind != Mount::Private)
            .then(|| Tree::copy(path, kind == Mount::Write))
            .transpose();
        mounts.push((
            path,
            kind,
            path.is_dir(),
            tree.context(format_args!("cannot mount {}", path.display()))?,
        ));
    }
    make_root(view).map_err(Error::into_unsupported)?;
    for (index, (path, kind, folder, tree)) in mounts.into_iter().enumerate() {
        let space = inside(INTERNAL_DIR).join(format!("space/{index}"));
        place(&inside(path), kind, folder, tree, &space)
            .context(format_args!("cannot mount {}", path.display()))?;
    }
    mount::pivot_here()
        .and_then(|()| std::env::set_current_dir("/"))
        .context("cannot change the root")
        .map_err(Error::into_unsupported)?;

    if let Some(pids) = view.pids {
        // The kernel never reuses the first 300 pids, so skip them where it lets us.
        fs::write(
            "/proc/sys/kernel/pid_max",
            (300 + pids).min(1 << 22).to_string(),
        )
        .context("cannot limit processes")?;
        let _ = fs::write("/proc/sys/kernel/ns_last_pid", "299");
    }
    Ok(File::open("/proc/self/ns/mnt")?)
}

/// Like `make_root`, it fails only for the machine's sake, and never for what is in the workspace.
/// So no command can push the next run down to a weaker tier.
fn enter_namespaces(view: &View) -> Result<()> {
    let network = if view.private_network {
        mount::CLONE_NEWNET
    } else {
        0
    };
    mount::unshare(mount::CLONE_NEWNS | mount::CLONE_NEWIPC | mount::CLONE_NEWUTS | network)
        .context("cannot make namespaces")?;
    mount::make_private().context("cannot make the mounts private")?;
    Tree::copy(Path::new("/dev/null"), false).context("cannot make a read-only mount")?;
    view.private_network
        .then(socket::raise_loopback)
        .transpose()
        .map(drop)
        .context("cannot bring up the loopback interface")
}

fn make_root(view: &View) -> Result<()> {
    mount::new("tmpfs", Path::new("/dev"), "mode=755,size=1m")
        .context("cannot mount the new root")?;
    std::env::set_current_dir("/dev")?;
    let backstage = inside(INTERNAL_DIR);
    fs::DirBuilder::new().mode(0o000).create(&backstage)?;
    fs::DirBuilder::new()
        .mode(0o000)
        .create(backstage.join("folder"))?;
    File::create(backstage.join("file"))?.set_permissions(fs::Permissions::from_mode(0o000))?;
    fs::create_dir(backstage.join("pins"))?;
    // One inode for each page, since an empty file costs memory that `size` does not count.
    let space = format!(
        "size={},nr_inodes={}",
        view.private_bytes,
        view.private_bytes / 4096 + 64
    );
    mount_new("tmpfs", &format!("{INTERNAL_DIR}/space"), &space)?;
    mount_new("devpts", "/dev/pts", "newinstance,ptmxmode=0666,mode=0620")?;
    mount_new("proc", "/proc", "")?;
    let links = [
        ("ptmx", "pts/ptmx"),
        ("fd", "/proc/self/fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
    ];
    Ok(links
        .into_iter()
        .try_for_each(|(name, target)| symlink(target, inside("/dev").join(name)))?)
}

fn place(at: &Path, kind: Mount, folder: bool, tree: Option<Tree>, space: &Path) -> io::Result<()> {
    make_mount_point(at, folder || tree.is_none())?;
    match tree {
        Some(tree) => tree.attach(at)?,
        None => fs::DirBuilder::new()
            .mode(0o700)
            .create(space)
            .and_then(|()| Tree::copy(space, true)?.attach(at))?,
    }
    if kind == Mount::Cache {
        let [lower, upper, work] = ["lower", "upper", "work"].map(|name| space.join(name));
        [&upper, &work]
            .into_iter()
            .try_for_each(fs::create_dir_all)?;
        // Through a link, so that no character of the user's path ends up among the options.
        symlink(Path::new("../../..").join(at), &lower)?;
        let options = format!(
            "userxattr,lowerdir={},upperdir={},workdir={}",
            lower.display(),
            upper.display(),
            work.display()
        );
        let _ = mount::new("overlay", at, &options);
    }
    Ok(())
}

/// Applies one guard from within the sandbox's mount namespace.
pub(super) fn guard(guard: &Guard) -> Result<()> {
    let (Guard::Pin(path) | Guard::Freeze(path) | Guard::Mask(path)) = guard;
    let backstage = Path::new(INTERNAL_DIR);
    let applied = match guard {
        // What is a mount point anywhere in the namespace cannot be renamed. Pinning it backstage
        // leaves no mount boundary in view, which would make renames across it fail.
        Guard::Pin(_) => {
            let (pins, name) = (backstage.join("pins"), path.file_name().unwrap_or_default());
            let parent = Tree::copy(path.parent().unwrap_or(path), true);
            let source = backstage.join(if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                "folder"
            } else {
                "file"
            });
            parent
                .and_then(|it| it.attach(&pins))
                .and_then(|()| Tree::copy(&source, false)?.attach(&pins.join(name)))
        }
        Guard::Freeze(_) => Tree::copy(path, false).and_then(|tree| tree.attach(path)),
        Guard::Mask(_) => Tree::copy(
            &backstage.join(if path.is_dir() { "folder" } else { "file" }),
            false,
        )
        .and_then(|mask| mask.attach(path)),
    };
    match applied {
        // Such as a file that only the host's /proc has, or a placeholder on a read-only disk.
        Err(_)
            if path
                .symlink_metadata()
                .is_err_and(|error| error.kind() == io::ErrorKind::NotFound) =>
        {
            Ok(())
        }
        applied => applied.context(format_args!("cannot protect {}", path.display())),
    }
}
