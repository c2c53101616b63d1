//! Measures agent-socket and its peers, interleaved, and prints medians and ratios.
//!
//! `cargo run --release --example bench [-- SECTION...]`; `docs/performance.md` explains it.

mod probe;
mod scale;
mod servers;

use agent_socket::{Host, LocalSandbox};
use serde_json::json;
use servers::{Kind, PYTHON, Server, command, installed};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

struct Bench {
    binary: PathBuf,
    scratch: PathBuf,
    rex: Option<PathBuf>,
}

type Entrant<'a> = (&'a str, Box<dyn FnMut() + 'a>);

fn millis(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Times each entrant in every round, in a new order each time. The rest between samples keeps one
/// entrant's tidying up out of the next one's time. Ratios are to the first entrant.
fn race(title: &str, rounds: usize, rest: Duration, mut entrants: Vec<Entrant>) {
    let (mut samples, mut order, mut seed) = (
        vec![Vec::new(); entrants.len()],
        Vec::from_iter(0..entrants.len()),
        1u64,
    );
    for _ in 0..rounds {
        for at in 1..order.len() {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            order.swap(at, (seed >> 33) as usize % (at + 1));
        }
        for &index in &order {
            sleep(rest);
            samples[index].push(millis(&mut entrants[index].1));
        }
    }
    println!("\n{title} (median of {rounds})");
    let medians: Vec<_> = samples.into_iter().map(median).collect();
    entrants.iter().zip(&medians).for_each(|((name, _), time)| {
        println!("  {name:24}{time:9.3} ms {:7.2} x", time / medians[0])
    });
}

impl Bench {
    fn kinds(&self) -> Vec<(&'static str, Kind<'_>)> {
        let usual = [
            ("agent-socket", Kind::Ours(&self.binary, &[])),
            ("asyncio", Kind::Asyncio),
        ];
        usual
            .into_iter()
            .chain(self.rex.iter().map(|rex| ("SWE-ReX", Kind::Rex(rex))))
            .collect()
    }

    fn start_all(&self) -> Vec<(&'static str, Server)> {
        self.kinds()
            .iter()
            .map(|(name, kind)| (*name, Server::start(kind, &self.scratch)))
            .collect()
    }

    fn calls(&self) {
        let mut servers = self.start_all();
        servers.extend(
            [("embedded", 0), ("embedded in 2 GiB", 2048)]
                .map(|(name, mib)| (name, Server::start(&Kind::Embedded(mib), &self.scratch))),
        );
        let spawned = |mut command: Command| {
            Box::new(move || assert!(command.args(["-c", "true"]).status().unwrap().success()))
                as Box<dyn FnMut()>
        };
        let afresh = |make: fn(&Path, &Path) -> Command, program: PathBuf| {
            Box::new(move || spawned(make(&program, &self.scratch))()) as Box<dyn FnMut()>
        };
        let mut entrants = each(&servers, |server| _ = server.execute("true"));
        entrants.push((
            "posix_spawn (the floor)",
            afresh(
                |program, scratch| command(program, scratch),
                "/bin/sh".into(),
            ),
        ));
        entrants.extend(installed("bwrap").map(|bwrap| ("bubblewrap", afresh(bubblewrap, bwrap))));
        race("`true`", 1001, Duration::from_millis(2), entrants);
    }

    fn files(&self) {
        let (file, servers) = (self.scratch.join("ws/large"), self.start_all());
        std::fs::write(&file, "0123456789abcde\n".repeat(2 << 20)).unwrap();
        race(
            "Reading 32 MiB",
            15,
            Duration::from_millis(50),
            each(&servers, |server| assert!(server.read(&file) > 32 << 20)),
        );
        servers.iter().for_each(|(name, server)| {
            println!(
                "  {name:24}{:9.1} MiB at the peak",
                probe::figure(server.child.id(), "status", "VmHWM") / 1024.0
            )
        });

        let (servers, command) = (
            self.start_all(),
            format!("head -c {} {}", 8 << 20, file.display()),
        );
        let before: Vec<_> = servers
            .iter()
            .map(|(_, server)| probe::resident_mib(server.child.id()))
            .collect();
        race(
            "8 MiB of stdout",
            31,
            Duration::from_millis(20),
            each(&servers, |server| {
                assert!(server.execute(&command) > 8 << 20)
            }),
        );
        for ((name, server), before) in servers.iter().zip(before) {
            println!(
                "  {name:24}{before:9.1} MiB before, {:.1} MiB after",
                probe::resident_mib(server.child.id())
            );
        }
    }

    fn start(&self) {
        let (mut kinds, started) = (self.kinds(), std::cell::RefCell::new(Vec::new()));
        // Root's start also looks for secrets to hide, so an ordinary user's is measured beside it.
        let copy = self.scratch.join("nobody/agent-socket");
        if std::os::unix::fs::MetadataExt::uid(&self.scratch.metadata().unwrap()) == 0 {
            let line = r#"chmod 755 "$0" "$0/ws" && install -d -o 65534 "$0/nobody" && cp "$1" "$0/nobody""#;
            assert!(
                Command::new("sh")
                    .args(["-c", line])
                    .args([&self.scratch, &self.binary])
                    .status()
                    .unwrap()
                    .success()
            );
            kinds.insert(1, ("agent-socket, not root", Kind::Nobody(&copy)));
        }
        race(
            "Start to first reply",
            11,
            Duration::from_millis(100),
            each(&kinds, |kind| {
                started
                    .borrow_mut()
                    .push(Server::start(kind, &self.scratch))
            }),
        );
    }

    fn idle(&self) {
        println!("\nIdle for 5 s, after one call, all processes together");
        let servers = self.start_all();
        servers
            .iter()
            .for_each(|(_, server)| _ = server.execute("true"));
        let switches = |server: &Server| {
            let tasks = probe::family(server.child.id())
                .into_iter()
                .flat_map(probe::tasks);
            tasks
                .map(|task| probe::figure(task, "status", "voluntary_ctxt_switches"))
                .sum::<f64>()
        };
        sleep(Duration::from_secs(2));
        let before: Vec<_> = servers.iter().map(|(_, server)| switches(server)).collect();
        sleep(Duration::from_secs(5));
        for ((name, server), before) in servers.iter().zip(before) {
            println!(
                "  {name:24}{:9.1} MiB resident, {} wake-ups",
                probe::resident_mib(server.child.id()),
                switches(server) - before
            );
        }
        println!(
            "\nStripped binary: {} KiB",
            self.binary.metadata().unwrap().len() >> 10
        );
    }

    fn deadline(&self) {
        let server = Server::start(&Kind::Ours(&self.binary, &[]), &self.scratch);
        let params = json!({"command": "setsid sleep 60 & (sleep 60 &); sleep 60", "cwd": "/", "timeout": 0.05});
        let late = (0..51)
            .map(|_| millis(|| _ = server.ask("sandbox/execute", params.clone(), "-32001")) - 50.0);
        println!(
            "\nDeadline to reply, with the tree dead (median of 51): {:.2} ms",
            median(late.collect())
        );
    }

    /// Real commands, made by the installed Vibe's own code.
    fn helper(&self) {
        const MAKE: &str = "import json, sys
from mistralai_vibe_local_harness.vibe import _sandbox as s, _sandbox_helper as h
python, cwd = sys.argv[1:]
line = lambda op, **request: s.helper_command(python, op, '--request-base64', h.encode_request(request))
policy = dict(cwd=cwd, roots=[cwd], roots_are_a_boundary=False)
print(json.dumps([s.materialize_command(python), line('bash', command='true', timeout_seconds=120, cwd=cwd, shell=None, session_id='bench'),
    line('file', tool='read_file', arguments=dict(path='small', offset=0, limit=None), policy=policy)]))";
        let Some(vibe) = installed("vibe").and_then(|vibe| vibe.canonicalize().ok()) else {
            return;
        };
        let made = Command::new(vibe.with_file_name("python"))
            .args(["-c", MAKE, PYTHON])
            .arg(self.scratch.join("ws"))
            .output()
            .unwrap();
        let [install, bash, read]: [String; 3] = serde_json::from_slice(&made.stdout).unwrap();
        std::fs::write(self.scratch.join("ws/small"), "a line\n".repeat(100)).unwrap();
        let servers = [
            ("agent-socket", Kind::Ours(&self.binary, &[])),
            ("asyncio", Kind::Asyncio),
        ]
        .map(|(name, kind)| (name, Server::start(&kind, &self.scratch)));
        servers
            .iter()
            .for_each(|(_, server)| _ = [&install, &bash].map(|command| server.execute(command)));
        for (title, command) in [
            ("Vibe's bash tool, running `true`", bash),
            ("Vibe's read_file tool", read),
        ] {
            let call = |server: &Server| {
                _ = server.ask(
                    "sandbox/execute",
                    json!({"command": command, "cwd": "/", "timeout": 60}),
                    r#"\"ok\": true"#,
                )
            };
            // The rest stands for the model's turn.
            race(title, 21, Duration::from_millis(400), each(&servers, call));
        }
    }
}

fn each<'a, T>(all: &'a [(&'a str, T)], work: impl Fn(&T) + Copy + 'a) -> Vec<Entrant<'a>> {
    all.iter()
        .map(|(name, one)| (*name, Box::new(move || work(one)) as Box<dyn FnMut()>))
        .collect()
}

fn bubblewrap(bwrap: &Path, scratch: &Path) -> Command {
    let options = "--unshare-all --die-with-parent --new-session --ro-bind /usr /usr --ro-bind /etc /etc --symlink usr/bin /bin \
        --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --bind";
    let mut command = command(bwrap, scratch);
    command.args(options.split(' ')).args([
        scratch.join("ws"),
        scratch.join("ws"),
        "/bin/sh".into(),
    ]);
    command
}

/// Serves from a process that has `mib` of memory in use.
fn host(mib: &str, socket: &str, workspace: &str) {
    let ballast = vec![1u8; mib.parse::<usize>().unwrap() << 20];
    let host = Host::builder()
        .sandbox(
            LocalSandbox::builder(workspace)
                .python(PYTHON)
                .start()
                .unwrap(),
        )
        .build()
        .unwrap();
    let _server = agent_socket::Server::bind(&host, socket).unwrap();
    sleep(Duration::from_secs(3600));
    std::hint::black_box(ballast);
}

fn main() {
    let args: Vec<_> = std::env::args().skip(1).collect();
    if let ["--host", mib, _, socket, _, workspace] =
        args.iter().map(String::as_str).collect::<Vec<_>>()[..]
    {
        return host(mib, socket, workspace);
    }
    assert!(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--quiet"])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .status()
            .unwrap()
            .success()
    );
    let scratch = tempfile::tempdir_in("/tmp").unwrap();
    std::fs::create_dir(scratch.path().join("ws")).unwrap();
    let binary = std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(3)
        .unwrap()
        .join("release/agent-socket");
    let bench = Bench {
        binary,
        scratch: scratch.path().into(),
        rex: installed("swerex-remote"),
    };
    type Section = (&'static str, fn(&Bench));
    let sections: [Section; 8] = [
        ("calls", Bench::calls),
        ("files", Bench::files),
        ("start", Bench::start),
        ("idle", Bench::idle),
        ("deadline", Bench::deadline),
        ("helper", Bench::helper),
        ("hosts", scale::hosts),
        ("growth", scale::growth),
    ];
    assert!(
        args.iter()
            .all(|arg| sections.iter().any(|(name, _)| name == arg)),
        "the sections are {:?}",
        sections.map(|(name, _)| name)
    );
    sections
        .iter()
        .filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name))
        .for_each(|(_, run)| run(&bench));
}
