//! The rows of the toolchains' table, with stand-ins. `tests/agents` tries the real programs.

use super::case::*;
use crate::common::*;
use serde_json::{Value, json};
use std::path::Path;

/// With a home for the run, and twice with a kept one, whose second start finds the first's files.
fn every_home() -> [Value; 3] {
    let kept = json!({"keepHome": true});
    [json!({}), kept.clone(), kept]
}

fn put_on_path(place: &mut Place, folder: &str) {
    let path = format!("{}:/usr/bin:/bin", place.path(folder).display());
    place.env.push(("PATH", path));
}

#[test]
fn homebrews_packages_are_shown_without_its_data_and_settings() {
    for on_path in ["home/brew/bin", "home/brew/opt/say/bin"] {
        everywhere(|case| {
            let place = &mut case.place;
            let library = place.path("home/brew/opt/word/lib/libword.so");
            let say = format!("cat {}", library.display());
            place.script("home/brew/Cellar/say/1/bin/say", &say);
            place.write("home/brew/Cellar/word/2/lib/libword.so", "word\n");
            place.write("home/brew/var/mysql/table", "s");
            place.write("home/brew/etc/my.cnf", "s");
            place.outside(
                "cd ~/brew; mkdir bin opt
                 ln -s ../Cellar/say/1/bin/say bin/say
                 ln -s ../Cellar/say/1 opt/say; ln -s ../Cellar/word/2 opt/word",
            );
            put_on_path(place, on_path);

            for config in every_home() {
                assert_eq!(case.sh_with(&config, "say"), "word\n");
            }
            let refusals = [
                refusal("cat ../home/brew/var/mysql/table", case.out_of_view()),
                refusal("cat ../home/brew/etc/my.cnf", case.out_of_view()),
                refusal("touch ../home/brew/Cellar/new", case.not_writable()),
            ];
            case.refuses(&json!({}), &refusals, Control::Outside);
        });
    }
}

#[test]
fn playwrights_browsers_are_shown_without_their_profiles() {
    for cache in ["home/.cache", "elsewhere"] {
        everywhere(|case| {
            let place = &mut case.place;
            let store = format!("{cache}/ms-playwright");
            place.script(&format!("{store}/chromium-1/chrome"), "echo browser");
            place.write(&format!("{store}/chromium-1/INSTALLATION_COMPLETE"), "");
            place.write(&format!("{store}/mcp/Cookies"), "s");
            let cache = place.path(cache).display().to_string();
            place.env.push(("XDG_CACHE_HOME", cache));

            // Commands can install another beside it.
            let line = "cd ~/.cache/ms-playwright; mkdir -p firefox-2; chromium-1/chrome";
            for config in every_home() {
                assert_eq!(case.sh_with(&config, line), "browser\n");
            }
            let refusals = [
                refusal(format!("cat ../{store}/mcp/Cookies"), case.out_of_view()),
                refusal(
                    format!("rm ../{store}/chromium-1/chrome"),
                    case.not_writable(),
                ),
            ];
            case.refuses(&json!({}), &refusals, Control::Outside);
        });
    }
}

#[test]
fn gos_modules_are_shown_without_the_clones_that_hold_remotes_addresses() {
    everywhere(|case| {
        case.place.script("programs/go", "true");
        put_on_path(&mut case.place, "programs");
        case.place.write("home/go/pkg/mod/a@v1/a.go", "module\n");
        case.place.write("home/go/pkg/mod/cache/vcs/1.info", "s");

        for mut config in every_home() {
            if !case.is_full() {
                config["read"] = json!(["home/go/pkg/mod"]);
            }
            let line = "cat ${GOMODCACHE:-~/go/pkg/mod}/a@v1/a.go";
            assert_eq!(case.sh_with(&config, line), "module\n");

            let clone = "cat ../home/go/pkg/mod/cache/vcs/1.info";
            let refusals = [refusal(clone, case.out_of_view())];
            case.refuses(&config, &refusals, Control::Outside);
        }
    });
}

#[test]
fn commands_add_modules_and_clones_of_their_own_and_the_owners_stay_as_they_are() {
    for existing in ["home/go/pkg/mod/cache/vcs/1.info", "home/go/pkg/mod/a.go"] {
        everywhere(|case| {
            case.place.script("programs/go", "true");
            put_on_path(&mut case.place, "programs");
            case.place.write(existing, "");
            let before = case.place.outside("find ~/go");

            let line = "mkdir -p ${GOMODCACHE:-~/go/pkg/mod}; cd ${GOMODCACHE:-~/go/pkg/mod}
                        mkdir -p cache/vcs/new; echo clone >cache/vcs/new/HEAD; cat cache/vcs/new/*
                        echo module >>added; cat added";
            let printed = every_home().map(|config| case.sh_with(&config, line));
            let (fresh, kept) = ("clone\nmodule\n", "clone\nmodule\nmodule\n");
            assert_eq!(printed, [fresh, fresh, kept]);
            assert_eq!(case.place.outside("find ~/go"), before);
        });
    }
}

#[test]
fn a_module_cache_that_can_take_no_private_folder_is_left_out() {
    if !machine_has("root, for another user's cache", is_root()) {
        return;
    }

    with_full_isolation(|case| {
        case.place.script("programs/go", "true");
        put_on_path(&mut case.place, "programs");
        let others = Place::new();
        others.write("mod/cache/download/list", "");
        others.outside("chmod 755 ..; chown -R 1234:1234 ../mod");
        let cache = others.path("mod").display().to_string();
        case.place.env.push(("GOMODCACHE", cache));

        assert_eq!(case.sh("cd $GOMODCACHE; touch own; ls"), "own\n");
    });
}

/// Sets `own` to the folder of the shell's cgroup, as a runtime finds it: that of the memory
/// controller, or else that of version 2.
const FIND_OWN_CGROUP: &str = r#"
    top=/sys/fs/cgroup/memory line='^[0-9]*:memory:'
    if ! grep -q " $top " /proc/self/mountinfo; then
        top=$(grep ' - cgroup2 ' /proc/self/mountinfo | cut -d' ' -f5 | head -n 1) line=^0::
    fi
    root=$(grep " $top " /proc/self/mountinfo | cut -d' ' -f4 | tail -n 1)
    ours=$(sed -n "s/$line//p" /proc/self/cgroup)
    own=$top/${ours#"$root"}
"#;

fn assert_own_cgroup_is_shown(case: &Case, outside: &str) {
    let inside = case.sh(&format!(
        "{FIND_OWN_CGROUP} stat -c %d:%i $own; cat $own/cgroup.procs >/dev/null"
    ));
    assert_eq!(inside, outside);

    // Nothing is written, since a test must not change the machine's cgroups.
    if case.is_full() {
        let options = "grep ' - cgroup' /proc/self/mountinfo | cut -d' ' -f6 | cut -c-2 | uniq";
        assert_eq!(case.sh(options), "ro\n");
    } else {
        let open = format!("{FIND_OWN_CGROUP} (: >>$own/cgroup.procs) 2>&1 || true");
        assert_has(case.sh(&open), DENIED);
    }
}

#[test]
fn our_own_cgroup_is_shown_read_only() {
    if !machine_has(
        "cgroups",
        Path::new("/sys/fs/cgroup")
            .read_dir()
            .is_ok_and(|it| it.count() > 0),
    ) {
        return;
    }

    everywhere(|case| {
        let identify = format!("{FIND_OWN_CGROUP} stat -c %d:%i $own");
        assert_own_cgroup_is_shown(case, &case.place.outside(&identify));

        // A machine with both versions can pass for one with only the second.
        if case.is_root() && Path::new("/sys/fs/cgroup/unified").exists() {
            let wrapper = r#"exec unshare --mount sh -ec 'umount -a -t cgroup; exec "$@"' sh "$@""#;
            let mut outside = case.place.bare_command("sh");
            let outside = stdout_of(outside.args(["-c", wrapper, "sh", "sh", "-ec", &identify]));
            case.place.wrapper = Some(wrapper.into());
            assert_own_cgroup_is_shown(case, &outside);
        }
    });
}
