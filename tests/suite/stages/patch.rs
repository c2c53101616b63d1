//! `stage changes --patch`: what it prints, and that `git apply` makes the same files of it.

use super::support::as_each_user;
use crate::common::*;
use agent_socket::{Selection, Stage};
use std::process::Output;

const PATCH: [&str; 4] = ["stage", "changes", "fix", "--patch"];

/// Prints all that a patch can carry of a tree: each file and link, and whether it can be run.
const DESCRIBE_TREE: &str = r#"
import hashlib, os
for folder, folders, files in sorted(os.walk(b".")):
    for path in (os.path.join(folder, name) for name in sorted(folders + files)):
        if os.path.islink(path):
            print(path, "->", os.readlink(path))
        elif os.path.isfile(path):
            digest = hashlib.sha256(open(path, "rb").read()).hexdigest()
            print(path, os.stat(path).st_mode & 0o100, digest)
"#;

/// Edits the current folder at random. Its arguments are a seed and the number of edits.
const EDIT_AT_RANDOM: &str = r#"
import os, random, shutil, sys
random.seed(sys.argv[1])
NAMES = ["a", "b", "a b", " c ", 'q"\\', "t\tn\n", "\u00e9", "-x"]
LINES = [b"\n", b"}\n", b"a\r\n", b"\r", b"\0\xff\n", b"-- a\n", b"@@ -1 +1 @@\n", b"\\ x\n", b"z"]

def lines(most):
    line = lambda: random.choice(LINES + [b"%d\n" % random.randrange(50)] * 5)
    return [line() for _ in range(random.randrange(most))]

def is_real(path, test):
    return test(path) and not os.path.islink(path)

def remove(path):
    if is_real(path, os.path.isdir):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)

for _ in range(int(sys.argv[2])):
    path = random.choice(NAMES) + random.choice("12345")
    if random.random() < 0.3:
        if not is_real(path, os.path.isdir):
            remove(path)
            os.mkdir(path)
        # It never becomes empty, which a patch cannot say.
        open(path + "/kept", "a").close()
        path += "/" + random.choice(NAMES)

    dice = random.random()
    if is_real(path, os.path.isfile) and dice < 0.6:
        text = open(path, "rb").readlines()
        for _ in range(random.randrange(4)):
            start = random.randrange(len(text) + 1)
            text[start : start + random.randrange(3)] = lines(3)
        open(path, "wb").write(b"".join(text))
        os.chmod(path, random.choice([0o644, 0o755]))
        continue

    remove(path)
    if dice < 0.8:
        open(path, "wb").write(b"".join(lines(random.choice([1, 3, 60, 60]))))
    elif dice < 0.9:
        os.symlink(random.choice(NAMES), path)
"#;

#[track_caller]
fn patch(place: &Place) -> Output {
    let output = place.run(&PATCH);
    assert!(output.status.success(), "{}", stderr(&output));
    output
}

/// Gives the patch to git in a copy of the workspace, and applies the stage. Returns the patch.
#[track_caller]
fn assert_git_makes_the_same_files(place: &Place) -> String {
    let describe = |folder| {
        let mut python = place.bare_command(python());
        stdout_of(
            python
                .args(["-c", DESCRIBE_TREE])
                .current_dir(place.path(folder)),
        )
    };
    let before = describe("ws");

    let output = patch(place);
    place.write("patch", &output.stdout);
    place.outside("rm -rf ../copy; cp -a . ../copy; cd ../copy; git apply ../patch");
    stdout_of(&mut place.command(&["stage", "apply", "fix"]));

    let after = describe("ws");
    assert_ne!(after, before);
    assert_eq!(describe("copy"), after);
    stdout(&output)
}

#[test]
fn git_makes_the_same_files_of_random_edits() {
    as_each_user(|place| {
        place.write("ws/edit.py", EDIT_AT_RANDOM);
        let edit = |seed, count| format!("{} edit.py {seed} {count}", python());
        place.outside(&edit(0, 80));

        for seed in 1..=8 {
            println!("with the seed {seed}");
            place.staged("fix", &edit(seed, 50));
            assert_git_makes_the_same_files(place);
            stdout_of(&mut place.command(&["stage", "discard", "fix"]));
        }
    });
}

#[test]
fn git_takes_every_change_of_type() {
    as_each_user(|place| {
        let make = |side: &str| {
            format!(
                r#"file() {{ echo {side} >$1; }}; empty() {{ touch $1; }}; none() {{ :; }}
                   link() {{ ln -s {side} $1; }}; folder() {{ mkdir $1; file $1/in; }}
                   for old in file empty none link folder; do for new in file empty none link folder
                   do rm -rf $old-$new; ${side} $old-$new; done; done"#
            )
        };
        place.outside(&make("old"));
        place.staged("fix", &make("new"));

        assert_git_makes_the_same_files(place);
    });
}

#[test]
fn the_patch_is_spelt_as_git_spells_it() {
    as_each_user(|place| {
        place.outside(r"printf 'one\r\ntwo' >'a b'; touch run");
        place.staged(
            "fix",
            r#"printf 'one\r\n\0\n' >'a b'; chmod 755 run; ln -s run link
               touch "$(printf 'z\303\251\t')""#,
        );

        let expected = "\
diff --git a/a b b/a b\n--- a/a b\t\n+++ b/a b\t\n@@ -1,2 +1,2 @@\n one\r\n-two\n\
\\ No newline at end of file\n+\0\n\
diff --git a/link b/link\nnew file mode 120000\n--- /dev/null\n+++ b/link\n@@ -0,0 +1 @@\n+run\n\
\\ No newline at end of file\n\
diff --git a/run b/run\nold mode 100644\nnew mode 100755\n\
diff --git \"a/z\\303\\251\\t\" \"b/z\\303\\251\\t\"\nnew file mode 100644\n";
        assert_eq!(stdout(&patch(place)), expected);

        if place.user.is_none() {
            let stage = Stage::open(place.stage_folder("fix")).unwrap();
            let mut written = Vec::new();
            stage.write_patch(&Selection::new(), &mut written).unwrap();
            assert_eq!(written, expected.as_bytes());
        }
    });
}

#[test]
fn what_a_patch_cannot_say_is_told_on_stderr() {
    as_each_user(|place| {
        place.outside("mkdir gone; touch private both");
        place.staged(
            "fix",
            "rmdir gone; mkdir empty full; touch full/a; chmod 600 private
             echo secret >HEAD; echo agent >both",
        );
        place.outside("echo owner >both");

        let output = patch(place);
        let expected = "not in the patch: HEAD (withheld: git)\n\
                        not in the patch: empty/ (an empty folder)\n\
                        not in the patch: gone/ (an empty folder)\n\
                        not in the patch: private (permissions 600)\n\
                        in conflict: both\n";
        assert_eq!(stderr(&output), expected);

        let text = stdout(&output);
        let sections: Vec<_> = text.lines().filter(|one| one.starts_with("diff")).collect();
        assert_eq!(
            sections,
            ["diff --git a/both b/both", "diff --git a/full/a b/full/a"]
        );
    });
}

#[test]
fn a_file_too_large_for_memory_gets_one_hunk_between_its_equal_ends() {
    as_each_user(|place| {
        place.outside("seq 510000 >lines; truncate -s 17M line");
        place.staged(
            "fix",
            "sed -i '/^300000$/d; /^300020$/d' lines; printf 'a\nb\nc\n' >line",
        );

        let text = assert_git_makes_the_same_files(place);
        let headers: Vec<_> = text.lines().filter(|one| one.starts_with("@@")).collect();
        assert_eq!(headers, ["@@ -1 +1,3 @@", "@@ -299997,27 +299997,25 @@"]);
    });
}

#[test]
fn a_hole_of_a_terabyte_is_refused_before_anything_is_printed() {
    as_each_user(|place| {
        place.staged("fix", "echo text >a; truncate -s 1T hole");

        let output = place.run(&PATCH);
        assert_eq!(output.status.code(), Some(1));
        assert_has(stderr(&output), "hole has 1099511627776 bytes");
        assert_eq!(stdout(&output), "");

        assert_has(stdout_of(place.command(&PATCH).arg("a")), "+text\n");
    });
}

#[test]
fn on_a_terminal_the_patch_is_inert_and_coloured() {
    as_each_user(|place| {
        place.staged("fix", r"printf '\tx\033[2J\r\377\n' >a");
        let line = "+\tx\\u{1b}[2J\\r\\xff";

        let on_a_terminal = "import pty, sys; pty.spawn(sys.argv[1:])";
        place.wrapper = Some(format!(r#"{} -c '{on_a_terminal}' "$@""#, python()));
        assert_has(stdout(&patch(place)), &format!("\x1b[32m{line}\x1b[m\r\n"));

        place.env.push(("NO_COLOR", "1".into()));
        let plain = stdout(&patch(place));
        assert_has(&plain, line);
        assert!(!plain.contains('\x1b'), "{plain:?}");

        place.wrapper = None;
        assert!(patch(place).stdout.ends_with(b"+\tx\x1b[2J\r\xff\n"));
    });
}

#[test]
fn on_a_terminal_a_binary_file_gets_one_line() {
    as_each_user(|place| {
        let line = r"printf 'x\n\0\ndiff\n' >a; echo short >b; { seq 3000; printf 'late\0'; } >c";
        place.staged("fix", line);
        assert_has(stdout(&patch(place)), "+x\n+\0\n+diff\n");

        let on_a_terminal = "import pty, sys; pty.spawn(sys.argv[1:])";
        place.wrapper = Some(format!(r#"{} -c '{on_a_terminal}' "$@""#, python()));
        place.env.push(("NO_COLOR", "1".into()));
        let shown = stdout(&patch(place)).replace('\r', "");

        assert_has(&shown, "+++ b/a\nBinary file, not shown");
        assert_has(&shown, "its bytes\ndiff --git a/b b/b\n");
        assert_has(&shown, "+short\n");
        let numbers: String = (1..=3000).map(|number| format!("+{number}\n")).collect();
        assert_has(&shown, &format!("{numbers}+late\\u{{0}}"));
    });
}
