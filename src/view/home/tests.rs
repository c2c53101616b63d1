//! Where commands' home and temporary folder are, and what the home starts with.

use super::*;
use crate::view::sample::{NOTHING, Sample};

fn chosen(sample: &Sample, tier: Isolation) -> (OwnFolders, Plan) {
    let mut plan = Plan::default();
    let mut mounts = sample.mounts(tier, &[]);
    let folders = choose_folders(&sample.asked, &sample.machine, &mut mounts, &mut plan);
    (folders.unwrap(), plan)
}

fn home_in(sample: &Sample, tier: Isolation) -> String {
    let (folders, _) = chosen(sample, tier);
    sample.text(folders.home.display())
}

#[test]
fn under_full_isolation_the_home_has_the_real_ones_path_unless_that_is_taken() {
    let mut sample = Sample::new();
    let (folders, plan) = chosen(&sample, Isolation::Full);
    assert_eq!(sample.names([folders.home, folders.tmp]), ["home", "/tmp"]);
    assert_eq!(plan.scratch, None);

    for taken in sample.paths(["/", "/dev/null", "ws/home"]) {
        sample.machine.home = taken;
        assert_eq!(home_in(&sample, Isolation::Full), "/private/home");
    }
}

#[test]
fn the_landlock_tier_gets_both_folders_in_a_fresh_scratch_folder() {
    let sample = Sample::new();
    let (folders, plan) = chosen(&sample, Isolation::Landlock);

    let scratch = plan.scratch.unwrap();
    assert_eq!(plan.folders, [scratch.join("tmp"), scratch.join("home")]);
    assert_eq!(plan.folders, [folders.tmp, folders.home]);
    assert!(!scratch.exists());

    let (_, next_plan) = chosen(&sample, Isolation::Landlock);
    assert_ne!(next_plan.scratch, Some(scratch));
}

#[test]
fn without_isolation_the_home_is_the_real_one() {
    let sample = Sample::new();
    let (folders, plan) = chosen(&sample, Isolation::None);

    assert_eq!(folders.home, sample.path("home"));
    assert_eq!(folders.tmp, plan.scratch.unwrap().join("tmp"));
}

#[test]
fn a_lasting_home_wins_and_is_resolved_where_there_is_isolation() {
    let mut sample = Sample::new();
    sample.asked.home = Some(sample.link("link", sample.folder("lasting")));

    assert_eq!(home_in(&sample, Isolation::Full), "lasting");
    assert_eq!(home_in(&sample, Isolation::Landlock), "lasting");
    assert_eq!(home_in(&sample, Isolation::None), "link");
}

#[test]
fn the_scratch_folder_is_in_tmpdir_if_that_is_short_and_outside_the_workspace() {
    let mut sample = Sample::new();
    let tmp = Path::new("/tmp").canonicalize().unwrap();
    let workspace = sample.path("ws");
    assert_eq!(scratch_base(&sample.machine, &workspace), tmp);
    assert_eq!(scratch_base(&sample.machine, &tmp), Path::new("/var/tmp"));

    let room = 40 - sample.path("").as_os_str().len();
    let longest = sample.folder(&"a".repeat(room));
    sample.set_variable("TMPDIR", &longest);
    assert_eq!(scratch_base(&sample.machine, &workspace), longest);

    let too_long = sample.folder(&"a".repeat(room + 1));
    for unfit in [too_long, sample.folder("ws/tmp"), sample.path("missing")] {
        sample.set_variable("TMPDIR", unfit);
        assert_eq!(scratch_base(&sample.machine, &workspace), tmp);
    }
}

#[test]
fn a_folder_that_is_shown_is_not_made_private() {
    let sample = Sample::new();
    let private = |rows| {
        let mounts = sample.mounts(Isolation::Full, rows);
        sample.names(private_folders(&sample.path("home"), &mounts))
    };

    assert_eq!(private(&[]), ["/tmp", "/var/tmp", "/dev/shm", "home"]);
    let shown = [("/var", Mount::Read), ("home", Mount::Write)];
    assert_eq!(private(&shown), ["/tmp", "/dev/shm"]);
}

#[test]
fn the_home_starts_with_a_git_config_and_the_users_ignores() {
    let sample = Sample::new();
    sample.file("home/.config/git/ignore", "*.swp");
    let mut plan = Plan::default();

    let home = Path::new("/private/home");
    let mounts = sample.mounts(Isolation::Full, &[]);
    plan_git_files(&[], &sample.machine, &mounts, home, &mut plan);

    let config = git::config_for_commands(&[], ".agent-socket-ignore");
    let expected = [
        PlannedFile {
            path: home.join(".gitconfig"),
            text: config,
        },
        PlannedFile {
            path: home.join(".agent-socket-ignore"),
            text: "*.swp\n".into(),
        },
    ];
    assert_eq!(plan.files, expected);
}

#[test]
fn a_file_behind_one_of_our_links_is_planned_where_that_leads() {
    let sample = Sample::new();
    sample.folder("home/dotfiles/shown");
    let link = sample.link("home/.config", "dotfiles");
    let mut mounts = sample.mounts(Isolation::Full, &[]);
    mounts.show_if_present(&link.join("shown"), Mount::Read);

    let mut plan = Plan::default();
    plan.files.push(PlannedFile {
        path: link.join("tool/settings"),
        text: String::new(),
    });
    plan_files_past_links(&mounts, &mut plan);
    assert_eq!(
        plan.files[0].path,
        sample.path("home/dotfiles/tool/settings")
    );
}

#[test]
fn only_an_agents_home_needs_the_lfs_filter_in_variables() {
    let mut sample = Sample::new();
    sample.file(
        "home/.gitconfig",
        "[user]\nname = A\n[filter \"lfs\"]\nclean = a b\nrequired",
    );
    let git_variables = |sample: &Sample| {
        let (_, mut decision) = sample.decide(Isolation::Full).unwrap();
        decision
            .env
            .retain(|name, _| name.to_string_lossy().starts_with("GIT_"));
        decision.env.into_values().collect::<Vec<_>>()
    };
    assert_eq!(git_variables(&sample), NOTHING);

    sample.asked.home = Some(sample.folder("agents"));
    let expected = [
        "2",
        "filter.lfs.clean",
        "filter.lfs.required",
        "a b",
        "true",
    ];
    assert_eq!(git_variables(&sample), expected);

    sample
        .asked
        .env
        .insert("GIT_CONFIG_COUNT".into(), "0".into());
    assert_eq!(git_variables(&sample), ["0"]);
}
