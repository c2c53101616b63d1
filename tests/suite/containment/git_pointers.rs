//! Workspaces whose git needs a folder outside. The pointer alone opens nothing.

use super::case::*;
use crate::common::*;
use serde_json::{Value, json};

const COMMIT: &str = "git -c user.name=A -c user.email=a@example.org commit -q --allow-empty -m";

fn warnings(case: &Case, config: &Value) -> String {
    let config = case.place.config(case.with_tier(config));
    let output = case.place.run(&["exec", "--config", &config, "--", "true"]);
    assert!(output.status.success(), "{}", stderr(&output));

    let printed = stderr(&output);
    let about_git = printed
        .lines()
        .filter(|line| line.contains("git will fail"));
    about_git.collect::<Vec<_>>().join("\n")
}

fn everywhere_with_git(test: impl Fn(&mut Case)) {
    if machine_has("git", program("git").is_some()) {
        everywhere(test);
    }
}

#[test]
fn borrowed_objects_get_a_warning_with_their_real_path_and_work_once_they_are_named() {
    everywhere_with_git(|case| {
        // The clone borrows through a link, from a clone that borrows too.
        case.place.outside(&format!(
            "git init -q ~/first; cd ~/first; {COMMIT} first
             git clone -q --shared ~/first ~/second; ln -s second ~/link
             cd ../../ws; git clone -q --shared ~/second .
             echo ~/link/.git/objects >.git/objects/info/alternates"
        ));
        let lenders = ["home/second/.git/objects", "home/first/.git/objects"];

        let told = warnings(case, &json!({}));
        for lender in lenders {
            assert_has(
                &told,
                &format!("--read {}", case.place.path(lender).display()),
            );
        }
        let named = json!({"read": lenders});
        let log = [refusal("git log", ".git/objects")];
        case.refuses(&json!({}), &log, Control::Sandbox(named.clone()));

        assert_eq!(warnings(case, &named), "");
        let kept = json!({"read": lenders, "keepHome": true});
        let line = format!("{COMMIT} second; git log --format=%s");
        assert_eq!(case.sh_with(&kept, &line), "second\nfirst\n");
    });
}

#[test]
fn a_git_folder_elsewhere_is_opened_only_if_it_is_named_or_points_back() {
    for pointer in ["ln -s ~/link/git .git", "echo gitdir: ~/link/git >.git"] {
        everywhere_with_git(|case| {
            case.place.outside(&format!(
                "git init -q; mkdir ~/store; mv .git ~/store/git; ln -s store ~/link; {pointer}"
            ));
            let folder = case.place.path("home/store/git");
            let commit = format!("{COMMIT} a");

            let told = warnings(case, &json!({}));
            assert_has(told, &format!("--write {}", folder.display()));
            let named = json!({"write": [folder]});
            let unopened = [refusal(&commit, "not a git repository")];
            case.refuses(&json!({}), &unopened, Control::Sandbox(named.clone()));
            assert_hooks_are_frozen(case, &named);

            case.place.outside("git config core.worktree $PWD");
            for config in [json!({}), json!({"keepHome": true})] {
                assert_eq!(warnings(case, &config), "");
                case.sh_with(&config, &commit);
                assert_hooks_are_frozen(case, &config);
            }
            assert_eq!(case.place.outside("git rev-list --count HEAD"), "3\n");
        });
    }
}

fn assert_hooks_are_frozen(case: &Case, config: &Value) {
    if case.is_full() {
        let refusals = [
            refusal("touch ../home/store/git/hooks/new", READ_ONLY),
            refusal("git config a.b c", BUSY),
            refusal("mv .git moved; mv moved .git", BUSY),
        ];
        case.refuses(config, &refusals, Control::Outside);
    }
}

#[test]
fn a_pointer_to_what_is_not_gits_is_not_even_suggested() {
    everywhere_with_git(|case| {
        case.place.write("home/keys/key", "s");
        let borrow = "git init -q; echo ~/keys >.git/objects/info/alternates";
        let point = "rm -r .git; echo gitdir: ~/keys >.git";

        for planted in [borrow, point] {
            case.place.outside(planted);
            assert_eq!(warnings(case, &json!({})), "");
            let key = [refusal("cat ../home/keys/key", case.out_of_view())];
            case.refuses(&json!({}), &key, Control::Outside);
        }
    });
}
