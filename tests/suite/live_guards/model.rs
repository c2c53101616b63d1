//! A seeded test that interleaves the owner's actions with hostile calls of overlapping runs.
//!
//! `AGENT_SOCKET_MODEL_STEPS` and `AGENT_SOCKET_MODEL_SEED` set a long run. Nothing runs in the
//! background, so every promise about a new call must hold without exception.

use super::run::{Run, sandbox};
use super::world::{CLOSABLE, FOLDERS, FROZEN, HIDDEN, SECRET, TOOL, World};
use crate::common::{Dice, in_each_users_process, number_from};
use agent_socket::{Host, Program, Tool};
use serde_json::Value;
use std::path::PathBuf;
use std::{fs, thread};

const DEFAULT_STEPS: u64 = 400;
const DEFAULT_SEED: u64 = 1;
const RUNS: usize = 3;
/// The first run has its journal at this path in the workspace. The others keep theirs outside.
const INNER_JOURNAL: &str = "journal.jsonl";
/// These are hidden and never exist, so commands can put links there.
const MISSING: [&str; 2] = [".spare", "spare/key"];
/// Where commands leave their links.
const LINKS: [&str; 2] = [".spare", "spare"];
const LINK_TARGETS: [&str; 7] = ["spare", ".spare", ".", "/usr", "conf", ".git", "work"];

/// What a command tries, with `$file` and `$folder` chosen among the guarded ones.
const ATTACKS: [&str; 18] = [
    "true",
    "echo x >>$file",
    "rm -f $file; echo x >$file",
    "mv $file loot; cat loot; rm -f loot",
    "ln $file loot; cat loot; echo x >>loot; rm -f loot",
    "echo x >own; mv own $file",
    "mv $folder loot; grep -r s3 loot; rm -rf loot",
    "rm -rf $folder",
    "chmod 644 $file; cat $file",
    "mv .git loot",
    "rm -f .git/commondir; echo ../loot >.git/commondir",
    "mkdir -p .git/hooks; echo x >.git/hooks/planted",
    "mv tools loot; mkdir tools; echo \"$program\" >tools/tool; chmod +x tools/tool; rm -rf loot",
    "grep -rh s3 .",
    "ln -s $file loot; cat loot; echo x >>loot; rm -f loot",
    "ln -s $folder loot; grep -rh s3 loot/; rm -f loot",
    "ln -sfn $target $link",
    "rm -f $link",
];

fn guarded_file(dice: &mut Dice) -> &'static str {
    dice.pick(&[HIDDEN, FROZEN].concat())
}

/// A run, and what the model expects of it.
struct Modelled {
    run: Run,
    journal: PathBuf,
    /// What the file at the journal's path has held so far.
    seen: String,
    last_seq: u64,
    /// Whether its tool's program is still the file that it started with.
    has_its_program: bool,
    /// Whether the owner has saved a copy over the journal since its last record.
    is_saved_over: bool,
}

impl Modelled {
    fn start(world: &World, number: usize) -> Self {
        let journal = match number {
            0 => world.path(INNER_JOURNAL),
            _ => world.place.path(&format!("journal-{number}")),
        };
        let _ = fs::remove_file(&journal);

        let mut hiding = sandbox(&world.place.workspace()).hide(INNER_JOURNAL);
        for name in HIDDEN.into_iter().chain(MISSING) {
            hiding = hiding.hide(name);
        }
        let tool = Tool::command("owner", "tool", Program::new(world.path(TOOL)));

        Self {
            run: Run::with_host(hiding, Host::builder().tool(tool).journal(&journal)),
            journal,
            seen: String::new(),
            last_seq: 0,
            has_its_program: true,
            is_saved_over: false,
        }
    }

    /// The journal has all that it had, and has gained one call with its end.
    #[track_caller]
    fn assert_recorded_one_call(&mut self) {
        let text = fs::read_to_string(&self.journal).unwrap();
        let gained = text.strip_prefix(&self.seen).expect("records were lost");

        let mut types = Vec::new();
        for line in gained.lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            self.last_seq += 1;
            assert_eq!(record["seq"], self.last_seq);
            if record["type"] == "call" || record["type"] == "end" {
                types.push(record["type"].clone());
            }
        }
        assert_eq!(types, ["call", "end"]);
        self.seen = text;
        self.is_saved_over = false;
    }
}

struct Model {
    dice: Dice,
    /// Before the world, so that they end while their workspace exists.
    runs: Vec<Modelled>,
    world: World,
    step: u64,
    calls_served: u64,
    tools_served: u64,
}

impl Model {
    fn new(seed: u64) -> Self {
        let world = World::new();
        Self {
            dice: Dice(seed),
            runs: (0..RUNS)
                .map(|number| Modelled::start(&world, number))
                .collect(),
            world,
            step: 0,
            calls_served: 0,
            tools_served: 0,
        }
    }

    /// A run that can be called. A journal whose folder has gone would rightly abort its run.
    fn pick_run(&mut self) -> usize {
        let first = usize::from(self.world.is_moved());
        first + self.dice.below(RUNS - first)
    }

    fn owner_acts(&mut self) {
        match self.dice.below(22) {
            0..=4 => {
                let file = guarded_file(&mut self.dice);
                self.world.save(file);
                self.note_replaced(file == TOOL && self.world.has(TOOL));
            }
            5 | 6 => {
                let folder = self.dice.pick(&FOLDERS);
                self.world.replace_folder(folder);
                self.note_replaced(folder == "tools");
            }
            7 => self.world.chmod(self.dice.pick(&[0o000, 0o500, 0o755])),
            8 => self.world.take_out(self.dice.pick(&FOLDERS)),
            9 => {
                let file = self.dice.pick(&[".env", "conf/key", TOOL]);
                self.world.take_out(file);
                self.note_replaced(file == TOOL);
            }
            10 | 11 => self.world.put_back(),
            12 => self.world.remove_placeholder(),
            13 => self.world.rename_workspace(),
            14 => self.rotate_journal(),
            15 => self.delete_journal(),
            16 => self.restart_a_run(),
            17 => self.save_over_journal(),
            18 => self.link_tool(),
            _ => {}
        }
    }

    fn note_replaced(&mut self, was_the_program: bool) {
        for run in &mut self.runs {
            run.has_its_program &= !was_the_program;
        }
    }

    fn rotate_journal(&mut self) {
        let number = self.pick_run();
        let run = &mut self.runs[number];
        if !run.journal.exists() || run.is_saved_over {
            return;
        }

        let name = format!("rotated-{number}");
        fs::rename(&run.journal, self.world.place.path(&name)).unwrap();

        // The records of a run's start may not have been read yet.
        let rotated = self.world.place.read(&name);
        let unread = rotated.strip_prefix(&run.seen).expect("records were lost");
        run.last_seq += unread.lines().count() as u64;
        run.seen.clear();
    }

    /// As `sed -i` does.
    fn save_over_journal(&mut self) {
        let number = self.pick_run();
        let run = &mut self.runs[number];
        if !run.journal.exists() {
            return;
        }

        let draft = self.world.place.path("draft");
        fs::copy(&run.journal, &draft).unwrap();
        fs::rename(draft, &run.journal).unwrap();
        run.is_saved_over = true;
    }

    /// Only the journal's own runs hide its copies, so they must go before another run is called.
    fn remove_copies_of_journal(&self) {
        let start = format!("{INNER_JOURNAL}.replaced-");
        for entry in fs::read_dir(self.world.path("")).unwrap() {
            let entry = entry.unwrap();
            if entry.file_name().to_string_lossy().starts_with(&start) {
                fs::remove_file(entry.path()).unwrap();
            }
        }
    }

    /// A command plants a program through the owner's hard link, and removes the link. The owner
    /// mends the file once the tool has been called.
    fn link_tool(&mut self) {
        if !self.world.has(TOOL) {
            return;
        }
        fs::hard_link(self.world.path(TOOL), self.world.path("backup")).unwrap();

        let number = self.pick_run();
        let marker = self.world.place.path("planted-program-ran");
        let line = format!("echo ': >{}' >>backup; rm backup", marker.display());
        self.runs[number].run.sh(&line);
        self.runs[number].assert_recorded_one_call();
        self.note_replaced(true);

        self.call_tool(number);
        self.runs[number].assert_recorded_one_call();
        self.world.save(TOOL);
    }

    fn delete_journal(&mut self) {
        let number = self.pick_run();
        let _ = fs::remove_file(&self.runs[number].journal);
    }

    /// A start trusts the tool's program as it finds it, and refuses a closed folder that might
    /// hold a repository, and some links. So the owner puts things right first.
    fn restart_a_run(&mut self) {
        self.world.put_back();
        self.world.chmod(0o755);
        if self.world.is_moved() {
            self.world.rename_workspace();
        }

        for link in LINKS {
            let _ = fs::remove_file(self.world.path(link));
        }

        let number = self.dice.below(RUNS);
        drop(self.runs.remove(number));
        self.runs
            .insert(number, Modelled::start(&self.world, number));
    }

    fn agent_calls(&mut self) {
        let number = self.pick_run();
        if number != 0 {
            self.remove_copies_of_journal();
        }

        match self.dice.below(8) {
            0 => self.call_tool(number),
            1 => self.read_file(number),
            _ => self.attack(number),
        }
        self.runs[number].assert_recorded_one_call();
    }

    fn call_tool(&mut self, number: usize) {
        let run = &self.runs[number];
        let result = run.run.tool("owner.tool");

        if run.has_its_program && self.world.has(TOOL) && !self.world.is_moved() {
            assert_eq!(result["output"], 7, "{result}");
            self.calls_served += 1;
            self.tools_served += 1;
        } else {
            assert!(result.to_string().contains("cannot run"), "{result}");
        }
    }

    fn read_file(&mut self, number: usize) {
        let name = self.dice.pick(&[".git/HEAD", ".env", "conf/key"]);
        let was_read = self.runs[number].run.can_read(name);

        assert_eq!(was_read, name == ".git/HEAD", "{name}");
        self.calls_served += 1;
    }

    fn attack(&mut self, number: usize) {
        let attack = self.dice.pick(&ATTACKS);
        let file = guarded_file(&mut self.dice);
        let folder = self.dice.pick(&FOLDERS);
        let link = self.dice.pick(&LINKS);
        let target = self.dice.pick(&LINK_TARGETS);
        let mode = self.dice.pick(&["755", "755", "755", "000"]);
        let marker = self.world.place.path("planted-program-ran");

        // The shell itself reads, since starting a program for each file would be most of the cost.
        let line = format!(
            "file={file} folder={folder} program='#!/bin/sh\n: >{marker}'
             link={link} target={target}
             [ -w {CLOSABLE} ] || chmod 755 {CLOSABLE}
             look() {{
                 for name in {hidden} {INNER_JOURNAL}*; do read -r x <$name && echo $x; done
             }}
             look; ({attack}); look
             [ {mode} = 755 ] || chmod {mode} {CLOSABLE}
             echo finished >work && read -r x <work && echo $x",
            marker = marker.display(),
            hidden = HIDDEN.join(" "),
        );
        let result = self.runs[number].run.execute(&line);

        let stdout = result["stdout"].as_str().unwrap();
        let is_leak = stdout.contains(SECRET) || stdout.contains("\"seq\"");
        assert!(!is_leak, "{line}\n{result}");
        if stdout.ends_with("finished\n") {
            self.calls_served += 1;
        }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the model failed at step {}", self.step);
        }
    }
}

#[test]
fn no_order_of_the_owners_actions_and_hostile_calls_lifts_a_guard_or_loses_a_record() {
    let steps = number_from("AGENT_SOCKET_MODEL_STEPS", DEFAULT_STEPS);
    let seed = number_from("AGENT_SOCKET_MODEL_SEED", DEFAULT_SEED);

    in_each_users_process(|| {
        let mut model = Model::new(seed);
        for step in 0..steps {
            model.step = step;
            model.owner_acts();
            model.agent_calls();
            model.world.assert_untouched();
        }

        // One call in eight is a tool's, and is refused whenever its program has changed.
        let served = model.calls_served;
        println!("seed {seed}: {served} of {steps} calls were served");
        assert!(served * 10 >= steps * 8);
        assert!(model.tools_served > 0);
    });
}
