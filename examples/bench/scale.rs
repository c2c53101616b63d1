//! Many hosts in one process, and the cost of ten times the work.

use crate::servers::{Kind, PYTHON, Server, command};
use crate::{Bench, median, millis, probe};
use agent_socket::{Client, Host, LocalSandbox};
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

pub fn hosts(bench: &Bench) {
    const COUNT: usize = 200;
    let me = std::process::id();
    let counts = || {
        (
            probe::tasks(me).len(),
            probe::descriptors(me),
            probe::family(me).len(),
        )
    };
    let proportional = || {
        probe::family(me)
            .into_iter()
            .map(|pid| probe::figure(pid, "smaps_rollup", "Pss"))
            .sum::<f64>()
            / 1024.0
    };
    let (before, resident, shared) = (counts(), probe::resident_mib(me), proportional());
    let start = |number| {
        let workspace = bench.scratch.join(format!("host-{number}"));
        std::fs::create_dir(&workspace).unwrap();
        agent_socket::Server::bind_private(
            &Host::builder()
                .sandbox(
                    LocalSandbox::builder(workspace)
                        .python(PYTHON)
                        .start()
                        .unwrap(),
                )
                .build()
                .unwrap(),
        )
        .unwrap()
    };
    let servers: Vec<_> = (0..COUNT).map(start).collect();
    for (number, server) in servers.iter().enumerate() {
        // Each sees its own mark and its own workspace, and no other's.
        let command = format!(
            "touch /tmp/mark-{number}; ls -d /tmp/mark-* {}/host-* | wc -l",
            bench.scratch.display()
        );
        assert_eq!(
            Client::new(server.path())
                .call("sandbox/execute", json!({"command": command, "cwd": "/"}))
                .unwrap()
                .unwrap()["stdout"],
            "2\n"
        );
    }
    std::thread::sleep(Duration::from_secs(2));
    let [resident, shared] =
        [probe::resident_mib(me) - resident, proportional() - shared].map(|mib| mib / COUNT as f64);
    println!(
        "\n{COUNT} idle hosts in one process: {resident:.2} MiB resident apiece, {shared:.2} MiB with shared pages counted once"
    );
    drop(servers);
    println!(
        "  threads, descriptors and processes: {before:?} before, {:?} after",
        counts()
    );
}

pub fn growth(bench: &Bench) {
    println!("\nTen times the work: median time, and the server's peak memory");
    let row = |title: &str, usual: usize, measure: &dyn Fn(usize) -> (f64, f64)| {
        let [(time, peak), (time10, peak10)] = [usual, 10 * usual].map(measure);
        println!(
            "  {title:18}{usual:8}: {time:7.1} ms {peak:5.1} MiB {:9}: {time10:7.1} ms {peak10:5.1} MiB",
            10 * usual
        );
    };
    let config = bench.scratch.join("wide.json");
    std::fs::write(&config, r#"{"limits": {"connections": 2048}}"#).unwrap();
    let served = |work: &dyn Fn(&Server)| {
        let server = Server::start(
            &Kind::Ours(&bench.binary, &["--config", config.to_str().unwrap()]),
            &bench.scratch,
        );
        (
            median((0..5).map(|_| millis(|| work(&server))).collect()),
            probe::figure(server.child.id(), "status", "VmHWM") / 1024.0,
        )
    };
    row("calls at once", 128, &|count| {
        served(&|server| {
            let calls: Vec<_> = (0..count)
                .map(|_| server.send("sandbox/execute", json!({"command": "true", "cwd": "/"})))
                .collect();
            calls
                .into_iter()
                .for_each(|call| _ = server.receive(call, r#""exitCode":0"#));
        })
    });
    row("MiB of output", 8, &|mib| {
        served(&|server| {
            _ = server.execute(&format!("yes 0123456789abcde | head -c {}", mib << 20))
        })
    });
    row("MiB of file", 32, &|mib| {
        let file = bench.scratch.join("ws/sized");
        std::fs::write(&file, vec![7; mib << 20]).unwrap();
        served(&|server| _ = server.read(&file))
    });
    row("calls for `log`", 10_000, &|count| {
        let records = (1..=count).flat_map(|call| {
            let start = json!({"v": 1, "seq": 2 * call - 1, "type": "call", "call": call, "op": "shell", "target": "cargo test"});
            [start, json!({"v": 1, "seq": 2 * call, "type": "end", "call": call, "outcome": "ok", "exitCode": 0})]
        });
        let journal = bench.scratch.join("journal");
        std::fs::write(
            &journal,
            records
                .map(|record| format!("{record}\n"))
                .collect::<String>(),
        )
        .unwrap();
        let mut peak = 0.0;
        let read = |_| {
            // With --follow it stays, so that its peak can be read.
            let mut log = command(&bench.binary, &bench.scratch)
                .arg("log")
                .arg(&journal)
                .arg("--follow")
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            let time = millis(|| {
                assert_eq!(
                    BufReader::new(log.stdout.as_mut().unwrap())
                        .lines()
                        .take(count)
                        .count(),
                    count
                )
            });
            peak = probe::figure(log.id(), "status", "VmHWM") / 1024.0;
            log.kill().and_then(|()| log.wait()).unwrap();
            time
        };
        (median((0..5).map(read).collect()), peak)
    });
}
