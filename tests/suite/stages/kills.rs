//! SIGKILL at random points of apply and undo. `AGENT_SOCKET_STAGE_KILLS` sets a long run.

use super::snapshot::{Item, Snapshot};
use crate::common::*;
use serde_json::Value;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

/// How many kills must strike while the workspace is being written.
const DEFAULT_KILLS: u64 = 8;
/// Many strike before or after that. The test fails if fewer than one in this many do not.
const TRIES_FOR_EACH: u64 = 50;
const SIGKILL: i32 = 9;
const TEMPORARY_NAME: &str = ".agent-socket-tmp";

const FILES: &str = "for n in 1 2 3; do
    mkdir -p $n/gone/deep $n/to-file $n/mode
    for f in edited deleted to-folder to-link gone/a gone/deep/b to-file/a; do echo $f >$n/$f; done
    seq 50000 >$n/large; ln -s edited $n/link
done";
const EDITS: &str = "for n in 1 2 3; do (cd $n
    rm -r deleted gone to-file to-folder; mkdir -p to-folder new/deep; chmod 700 mode
    for f in edited to-file to-folder/a new/a new/deep/b; do echo new $f >$f; done
    seq 2 60000 >large; ln -sf large link; ln -sf large to-link
); done";

struct Trial {
    place: Place,
    before: Snapshot,
    after: Snapshot,
    dice: Dice,
    /// How long an apply takes on this machine. It only aims the kills.
    span: Duration,
}

impl Trial {
    fn new(user: Option<u32>) -> Self {
        let mut place = Place::new();
        place.user = user;
        place.outside(FILES);
        place.outside(&format!("cp -a . ../direct; cd ../direct; {EDITS}"));
        stdout_of(&mut place.command(&["exec", "--stage", "s", "--", "sh", "-ec", EDITS]));

        let before = Snapshot::of(&place.workspace());
        let after = Snapshot::of(&place.path("direct"));
        let mut trial = Self {
            place,
            before,
            after,
            dice: Dice(number_from("AGENT_SOCKET_STAGE_SEED", 1)),
            span: Duration::ZERO,
        };
        trial.finish("apply");
        trial
    }

    /// Returns whether the signal came before its end.
    fn kill(&mut self, action: &str) -> bool {
        let mut command = self.place.command(&["stage", action, "s"]);
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();

        thread::sleep(self.span * self.dice.below(1000) as u32 / 1000);
        child.kill().unwrap();
        child.wait().unwrap().signal() == Some(SIGKILL)
    }

    fn finish(&mut self, action: &str) {
        let mut command = self.place.command(&["stage", action, "s"]);
        let start = Instant::now();
        let output = command.output().unwrap();

        if action == "apply" {
            assert!(output.status.success(), "{output:?}");
            self.after.assert_is_at(&self.place.workspace());
            if !output.stdout.is_empty() {
                self.span = start.elapsed();
            }
        } else {
            let had_nothing = stderr(&output).contains("no apply to undo");
            assert!(output.status.success() || had_nothing, "{output:?}");
            self.before.assert_is_at(&self.place.workspace());
        }
    }

    fn is_interrupted(&self) -> bool {
        // A program that the killed one had just forked may hold the lock for a moment.
        let mut state = Value::Null;
        until("the stage is free", || {
            let list = stdout_of(&mut self.place.command(&["stage", "list", "--json"]));
            state = serde_json::from_str::<Value>(&list).unwrap()[0]["state"].take();
            state != "busy"
        });
        state == "interrupted"
    }

    fn assert_each_path_is_whole(&self, is_interrupted: bool) {
        let now = Snapshot::of(&self.place.workspace());
        if !is_interrupted {
            assert!(now == self.before || now == self.after, "{now:?}");
            return;
        }

        let sides = [&now, &self.before, &self.after];
        for path in sides.iter().flat_map(|side| side.0.keys()) {
            let [now, before, after] = sides.map(|side| side.0.get(path));
            let changes_type = before.map(Item::is_folder) != after.map(Item::is_folder);

            let is_whole = now == before || now == after || now.is_none() && changes_type;
            assert!(
                is_whole || path.ends_with(TEMPORARY_NAME),
                "{path}: {now:?}"
            );
        }
    }

    /// What would build on a half changed workspace, or throw away the way back, is refused.
    fn assert_runs_and_discard_refuse(&self) {
        for args in [
            &["exec", "--stage", "s", "true"][..],
            &["stage", "discard", "s"],
        ] {
            let output = self.place.run(args);
            assert_eq!(output.status.code(), Some(1), "{output:?}");
            assert_has(stderr(&output), "was interrupted");
        }
    }
}

fn kill_at_random(user: Option<u32>) {
    let wanted = number_from("AGENT_SOCKET_STAGE_KILLS", DEFAULT_KILLS);
    let mut trial = Trial::new(user);
    let mut kills = 0;
    let mut half_way = 0;

    for _ in 0..wanted * TRIES_FOR_EACH {
        let action = trial.dice.pick(&["apply", "undo"]);
        if !trial.kill(action) {
            continue;
        }
        kills += 1;

        let is_interrupted = trial.is_interrupted();
        trial.assert_each_path_is_whole(is_interrupted);
        if is_interrupted {
            trial.assert_runs_and_discard_refuse();
            half_way += 1;
        }
        if half_way == wanted {
            break;
        }

        // Otherwise the next kill strikes the recovery.
        if trial.dice.below(3) != 0 {
            let action = trial.dice.pick(&["apply", "undo"]);
            trial.finish(action);
        }
    }

    println!("{kills} kills, {half_way} of them half way");
    assert_eq!(half_way, wanted);
    trial.finish("apply");
    trial.finish("undo");
    trial.finish("apply");
    stdout_of(&mut trial.place.command(&["stage", "discard", "s"]));
}

#[test]
fn after_sigkill_each_file_is_whole_and_either_command_recovers() {
    if !machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        return;
    }

    kill_at_random(None);
    if machine_has("root, to try both users", is_root()) {
        kill_at_random(Some(USER));
    }
}
