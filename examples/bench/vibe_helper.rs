//! Vibe's tools, on real command lines that the installed Vibe's own code makes.

use crate::client::{Client, Executed, Stream};
use crate::race::{Entrant, Race, millis};
use crate::servers::{Server, socket_kinds, start_all};
use crate::setup::{Bench, Vibe, json_from, source_file};
use serde::Deserialize;
use serde_json::Value;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

/// Each of these calls has a file of its own.
const BURST: usize = 12;
/// The most that one program of the model's can have running.
const CROWD: usize = 128;
/// Stands for the model's turn before it calls tools.
const MODELS_TURN: Duration = Duration::from_millis(300);
/// The exit code that makes Vibe install its helper, and repeat the call.
const HELPER_IS_MISSING: i32 = 87;
const OLD_WORD: &str = "before";
const NEW_WORD: &str = "after";

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Bash,
    ReadFile,
    WriteFile,
    Edit,
}

impl Tool {
    fn name(self) -> &'static str {
        match self {
            Self::Bash => "`bash` of `true`",
            Self::ReadFile => "`read_file`",
            Self::WriteFile => "`write_file`",
            Self::Edit => "`edit`",
        }
    }

    /// The helper exits with 0 even if the tool fails, so its answer is what counts.
    fn check(self, executed: &Executed) {
        let answer: Value = serde_json::from_str(executed.output()).unwrap();
        assert_eq!(answer["ok"], true, "{answer}");

        let result = &answer["result"];
        let is_right = match self {
            Self::Bash => result["returncode"] == 0 && result["timed_out"] == false,
            Self::ReadFile => result["result"]["content"] == text_with(OLD_WORD),
            Self::WriteFile => result["result"]["bytes_written"] == text_with(NEW_WORD).len(),
            Self::Edit => result["result"]["warnings"] == Value::Array(Vec::new()),
        };
        assert!(is_right, "{} answered {answer}", self.name());
    }

    fn text_afterwards(self) -> String {
        match self {
            Self::Bash | Self::ReadFile => text_with(OLD_WORD),
            Self::WriteFile | Self::Edit => text_with(NEW_WORD),
        }
    }
}

#[derive(Clone, Copy)]
enum Pace {
    /// Each call is sent when the last one's reply has come.
    InARow,
    /// All are sent before any reply is read.
    AtOnce,
}

/// What `helper_lines.py` prints.
#[derive(Deserialize)]
struct CommandLines {
    /// Puts the helper into the sandbox.
    install: String,
    bash: Vec<String>,
    read_file: Vec<String>,
    write_file: Vec<String>,
    edit: Vec<String>,
}

impl CommandLines {
    fn make(bench: &Bench, vibe: &Vibe) -> Self {
        let mut command = Command::new(vibe.python_with_packages());
        command.arg("-I").arg(source_file("helper_lines.py"));
        command.arg(&bench.python).arg(bench.workspace());
        command.args([OLD_WORD, NEW_WORD, &text_with(NEW_WORD)]);
        command.args(files(bench));
        json_from(command)
    }

    fn of(&self, tool: Tool) -> &[String] {
        match tool {
            Tool::Bash => &self.bash,
            Tool::ReadFile => &self.read_file,
            Tool::WriteFile => &self.write_file,
            Tool::Edit => &self.edit,
        }
    }
}

/// The calls of one sample.
#[derive(Clone, Copy)]
struct Calls {
    tool: Tool,
    count: usize,
    pace: Pace,
}

impl Calls {
    fn title(self) -> String {
        let pace = match self.pace {
            Pace::InARow => "in a row",
            Pace::AtOnce => "at once",
        };
        format!("Vibe's {}, {} {pace}", self.tool.name(), self.count)
    }

    /// Returns the time from the first request to the last reply.
    fn time(self, bench: &Bench, lines: &CommandLines, client: &Client) -> f64 {
        reset_files(bench);
        // The helper is kept warm only after a call, and a rival's turn can outlast that.
        Tool::ReadFile.check(&client.run(&lines.read_file[0]));
        sleep(MODELS_TURN);

        let commands = lines.of(self.tool).iter().cycle().take(self.count);
        let mut replies = Vec::new();
        let time = millis(|| match self.pace {
            Pace::InARow => replies.extend(commands.map(|command| client.run(command))),
            Pace::AtOnce => {
                let sent: Vec<Box<dyn Stream>> = commands.map(|line| client.begin(line)).collect();
                replies.extend(sent.into_iter().map(Executed::receive));
            }
        });

        for reply in &replies {
            self.tool.check(reply);
        }
        let expected = self.tool.text_afterwards();
        for file in files(bench) {
            assert_eq!(fs::read_to_string(file).unwrap(), expected);
        }
        time
    }
}

pub fn bursts(bench: &Bench) {
    let mut all_calls = Vec::new();
    for tool in [Tool::Bash, Tool::ReadFile, Tool::WriteFile, Tool::Edit] {
        for pace in [Pace::InARow, Pace::AtOnce] {
            let count = BURST;
            all_calls.push(Calls { tool, count, pace });
        }
    }
    race_each(bench, &all_calls, 3);
}

pub fn crowd(bench: &Bench) {
    let calls = Calls {
        tool: Tool::ReadFile,
        count: CROWD,
        pace: Pace::AtOnce,
    };
    race_each(bench, &[calls], 3);
}

fn race_each(bench: &Bench, all_calls: &[Calls], rounds: usize) {
    let Some(vibe) = Vibe::find() else {
        return;
    };
    let lines = &CommandLines::make(bench, &vibe);

    let servers = start_all(bench, &socket_kinds(bench));
    for server in &servers {
        server.client.execute(&lines.install);
        // A session's first `bash` also reads the login profile.
        Tool::Bash.check(&server.client.run(&lines.bash[0]));
    }

    for calls in all_calls {
        let mut entrants = Vec::new();
        for server in &servers {
            let sample = move || calls.time(bench, lines, &server.client);
            entrants.push(Entrant::self_timed(server.name, sample));
        }

        let race = Race {
            title: &calls.title(),
            rounds,
            rest: Duration::ZERO,
        };
        race.run(entrants);
    }
}

pub fn first_call(bench: &Bench) {
    let Some(vibe) = Vibe::find() else {
        return;
    };
    let lines = &CommandLines::make(bench, &vibe);
    reset_files(bench);

    let mut entrants = Vec::new();
    for kind in socket_kinds(bench) {
        let sample = move || {
            // Without isolation, the last server's helper would still be there.
            bench.empty_home_and_tmp();
            let server = Server::start(bench, kind);
            sleep(MODELS_TURN);
            millis(|| install_and_read(lines, &server.client))
        };
        entrants.push(Entrant::self_timed(kind.name(), sample));
    }

    let race = Race {
        title: "Vibe's first `read_file`: the helper is missed, installed and called",
        rounds: 7,
        rest: Duration::ZERO,
    };
    race.run(entrants);
}

fn install_and_read(lines: &CommandLines, client: &Client) {
    let read = &lines.read_file[0];
    assert_eq!(client.run(read).exit_code, HELPER_IS_MISSING);
    client.execute(&lines.install);
    Tool::ReadFile.check(&client.run(read));
}

fn files(bench: &Bench) -> Vec<PathBuf> {
    let path = |number| bench.workspace().join(format!("small-{number}"));
    (0..BURST).map(path).collect()
}

fn reset_files(bench: &Bench) {
    for file in files(bench) {
        fs::write(file, text_with(OLD_WORD)).unwrap();
    }
}

/// A hundred lines, of which the first is `word`.
fn text_with(word: &str) -> String {
    format!("{word}\n{}", "a line\n".repeat(99))
}
