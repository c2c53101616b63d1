//! What isolation costs ordinary work: the same command line outside the sandbox and inside.
//!
//! Outside comes first, so each ratio is the cost. A time inside includes the call itself.

use crate::race::{Entrant, Race};
use crate::repository;
use crate::servers::{Kind, Server};
use crate::setup::Bench;
use serde_json::json;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

const REST: Duration = Duration::from_millis(50);

const C_FILES: usize = 40;
const FUNCTIONS_IN_A_FILE: usize = 8;
const C_HEADERS: &str = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n";
/// With `-pipe`, since the sandbox's temporary folder is in memory and ours may not be.
const MAKEFILE: &str = "\
CFLAGS = -O2 -pipe
program: $(patsubst %.c,%.o,$(wildcard *.c))
\t$(CC) -o $@ $^
";

const MIB: usize = 1 << 20;
const DOWNLOAD_MIB: usize = 256;

/// A command line, and what it prints if it has done its work.
struct Work {
    line: String,
    expected: String,
}

impl Work {
    fn in_workspace(bench: &Bench, line: &str, expected: &str) -> Self {
        Self {
            line: format!("cd {} && {line}", bench.workspace().display()),
            expected: expected.to_owned(),
        }
    }

    fn outside(&self, bench: &Bench) {
        assert_eq!(output_outside(bench, &self.line), self.expected);
    }

    fn inside(&self, server: &Server) {
        assert_eq!(server.client.run(&self.line).output(), self.expected);
    }

    fn compare(&self, bench: &Bench, race: Race) {
        let server = Server::start(bench, Kind::Ours);
        race.run(vec![
            Entrant::new("outside", || self.outside(bench)),
            Entrant::new("inside", || self.inside(&server)),
        ]);
    }
}

fn output_outside(bench: &Bench, line: &str) -> String {
    // Linux may share the CPUs out by session, and a command inside has one of its own.
    let mut shell = bench.command("setsid");
    shell.args(["--wait", "/bin/sh", "-c", line]);
    shell.current_dir(bench.workspace());

    let output = shell.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "`{line}` has failed");
    String::from_utf8(output.stdout).unwrap()
}

pub fn c_build(bench: &Bench) {
    let bench = &bench.with_new_scratch();
    write_c_project(bench);

    let line = "rm -f program *.o && make --silent --jobs=2 && ./program";
    let function_count = C_FILES * FUNCTIONS_IN_A_FILE;
    let work = Work::in_workspace(bench, line, &format!("{function_count}\n"));

    let race = Race {
        title: &format!("A C build of {C_FILES} files, two at a time"),
        rounds: 7,
        rest: REST,
    };
    work.compare(bench, race);
}

/// Each function returns 1, and the program prints their sum.
fn write_c_project(bench: &Bench) {
    let workspace = bench.workspace();
    let mut declarations = String::new();
    let mut calls = String::new();

    for file in 0..C_FILES {
        let mut source = C_HEADERS.to_owned();
        for function in 0..FUNCTIONS_IN_A_FILE {
            let name = format!("check_{file}_{function}");
            source += &c_function(&name, function);
            declarations += &format!("int {name}(int);\n");
            calls += &format!(" + {name}(100)");
        }
        fs::write(workspace.join(format!("part_{file}.c")), source).unwrap();
    }

    let main =
        format!(r#"{C_HEADERS}{declarations}int main(void) {{ printf("%d\n", 0{calls}); }}"#);
    fs::write(workspace.join("main.c"), main).unwrap();
    fs::write(workspace.join("Makefile"), MAKEFILE).unwrap();
}

/// `offset` makes it differ from its neighbours, which the compiler would otherwise merge.
fn c_function(name: &str, offset: usize) -> String {
    format!(
        r#"int {name}(int count) {{
            char text[32];
            long sum = 0;
            for (int i = 0; i < count; i++) {{
                snprintf(text, sizeof text, "%d", i + {offset});
                sum += strtol(text, NULL, 10) - {offset};
            }}
            return sum == (long)count * (count - 1) / 2;
        }}
        "#
    )
}

pub fn git_status(bench: &Bench) {
    let bench = &bench.with_new_scratch();
    repository::write(bench, repository::LARGE);
    let work = Work::in_workspace(bench, "git status --porcelain", repository::STATUS);

    let race = Race {
        title: &format!("`git status` on {} files", repository::LARGE),
        rounds: 41,
        rest: REST,
    };
    work.compare(bench, race);
}

pub fn download(bench: &Bench) {
    let address = start_download_server();
    let config = bench.scratch().join("proxy.json");
    let settings = json!({"network": {"allow": [address]}});
    fs::write(&config, settings.to_string()).unwrap();
    let server = Server::start(bench, Kind::Configured(&config));

    let plain = format!("curl --silent --show-error --fail http://{address}/");
    let tunnelled = format!("{plain} --proxytunnel");

    // The bytes are compared once, untimed. A checksum in the race would hide the proxy's cost.
    let checksum = output_outside(bench, &format!("{plain} | cksum"));
    for curl in [&plain, &tunnelled] {
        let reply = server.client.run(&format!("{curl} | cksum"));
        assert_eq!(reply.output(), checksum);
    }

    let counted = |curl: &str| Work {
        line: format!("{curl} --output /dev/null --write-out '%{{size_download}}'"),
        expected: (DOWNLOAD_MIB * MIB).to_string(),
    };
    let plain = counted(&plain);
    let tunnelled = counted(&tunnelled);

    let race = Race {
        title: &format!("Downloading {DOWNLOAD_MIB} MiB from loopback with curl"),
        rounds: 15,
        rest: REST,
    };
    race.run(vec![
        Entrant::new("outside, direct", || plain.outside(bench)),
        Entrant::new("inside, plain HTTP", || plain.inside(&server)),
        Entrant::new("inside, CONNECT", || tunnelled.inside(&server)),
    ]);
}

/// Returns its address. It serves until the benchmark ends.
fn start_download_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let block: Vec<u8> = (0..=250).cycle().take(MIB).collect();

    thread::spawn(move || {
        for connection in listener.incoming() {
            send_download(&connection.unwrap(), &block).unwrap();
        }
    });
    address
}

fn send_download(mut connection: &TcpStream, block: &[u8]) -> io::Result<()> {
    for line in BufReader::new(connection).lines() {
        let ends_the_request = line?.is_empty();
        if ends_the_request {
            break;
        }
    }

    let length = DOWNLOAD_MIB * block.len();
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n");
    connection.write_all(head.as_bytes())?;
    for _ in 0..DOWNLOAD_MIB {
        connection.write_all(block)?;
    }
    Ok(())
}
