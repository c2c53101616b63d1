//! Real toolchains keep working under isolation, with no configuration.

use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;
use std::env;

/// A small project, and a command that works on it with one of the machine's toolchains.
struct Project {
    /// The program without which the machine cannot run the test.
    needs: &'static str,
    /// Each file's name and text.
    files: &'static [(&'static str, &'static str)],
    command: &'static str,
    /// Part of what the command must print.
    prints: &'static str,
}

#[track_caller]
fn assert_works(project: Project) {
    if !machine_has(project.needs, program(project.needs).is_some()) {
        return;
    }

    for tier in available(&CONFINING_TIERS) {
        // With the real path and home, as a user would start it.
        let mut place = Place::new();
        for name in ["PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME"] {
            if let Ok(value) = env::var(name) {
                place.env.push((name, value));
            }
        }
        place.keep_our_folders_out_of_the_home();
        for (name, text) in project.files {
            place.write(&format!("ws/{name}"), text);
        }

        let server = place.serve(json!({"isolation": tier, "limits": {"memoryMiB": 1024}}));
        assert_has(server.sh(project.command), project.prints);
    }
}

/// This crate depends on `itoa` too, through `serde_json`, so it is in the owner's cache.
const RUST_MANIFEST: &str = r#"
[package]
name = "project"
edition = "2021"

[lib]
doctest = false

[dependencies]
itoa = "1"
"#;

const RUST_CODE: &str = r#"
#[test]
fn formats() {
    assert_eq!(itoa::Buffer::new().format(7), "7");
}
"#;

#[test]
fn a_rust_project_builds_and_tests_with_a_cached_dependency() {
    assert_works(Project {
        needs: "cargo",
        files: &[("Cargo.toml", RUST_MANIFEST), ("src/lib.rs", RUST_CODE)],
        command: "cargo test --offline -q",
        prints: " 1 passed",
    });
}

const PYTHON_CODE: &str = r#"
import asyncio, multiprocessing, os, socket, tempfile

async def run_child():
    child = await asyncio.create_subprocess_shell("exit 3")
    return await child.wait()

def connect_to_self(family, address):
    server = socket.create_server(address, family=family)
    socket.socket(family).connect(server.getsockname())

if __name__ == "__main__":
    assert asyncio.run(run_child()) == 3

    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]

    connect_to_self(socket.AF_INET, ("127.0.0.1", 0))
    connect_to_self(socket.AF_UNIX, tempfile.mktemp())

    os.mkdir("folder")
    os.rename("main.py", "folder/main.py")

    _, terminal = os.openpty()
    print(os.isatty(terminal))
"#;

#[test]
fn python_has_its_pools_event_loop_ptys_sockets_and_caches() {
    assert_works(Project {
        needs: "python3",
        files: &[("main.py", PYTHON_CODE)],
        command: "set -e
                  python3 main.py
                  head -c 5 /dev/urandom | wc -c
                  echo ok >/dev/stdout
                  mkdir -p ~/.cache/tool
                  touch ~/.cache/tool/lock",
        prints: "True\n5\nok\n",
    });
}

const NODE_CODE: &str = r#"
const { execSync } = require("child_process");
const { Worker, isMainThread } = require("worker_threads");

if (isMainThread) {
    new Worker(__filename);
} else {
    console.log(execSync("echo from a child").toString());
}
"#;

#[test]
fn node_runs_workers_and_children_under_the_memory_limit() {
    assert_works(Project {
        needs: "node",
        files: &[("main.js", NODE_CODE)],
        command: "node main.js",
        prints: "from a child\n",
    });
}

const JAVA_CODE: &str = "
class Main {
    public static void main(String[] arguments) {
        System.out.println(6 * 7);
    }
}
";

#[test]
fn the_jvm_starts_under_the_memory_limit() {
    assert_works(Project {
        needs: "javac",
        files: &[("Main.java", JAVA_CODE)],
        command: "javac Main.java && java Main",
        prints: "42\n",
    });
}

const C_CODE: &str = r#"
#include <stdio.h>

int main() {
    puts("built");
}
"#;

#[test]
fn a_c_project_builds_with_make() {
    assert_works(Project {
        needs: "make",
        files: &[("main.c", C_CODE)],
        command: "make -s -j2 main && ./main",
        prints: "built\n",
    });
}

/// Installs stand-ins for npm, Python and cargo in the place's home, as nvm, uv and rustup would,
/// and puts them on the path. Each prints the name of its installer from a file beside it.
fn install_toolchains(place: &mut Place) {
    let node = "home/.nvm/versions/node/v1";
    place.script(&format!("{node}/lib/node_modules/npm/cli"), "echo nvm");
    place.outside(&format!(
        "mkdir ../{node}/bin
         ln -s ../lib/node_modules/npm/cli ../{node}/bin/npm"
    ));

    let python = "home/.local/share/uv/python/cpython-3.12.1";
    let print_library = r#"cat "$(dirname "$(readlink -f "$0")")/../lib/python3.12/os.py""#;
    place.script(&format!("{python}/bin/python3.12"), print_library);
    place.write(&format!("{python}/lib/python3.12/os.py"), "uv\n");
    place.outside(
        "mkdir -p ~/.local/bin .venv/bin
         ln -s cpython-3.12.1 ~/.local/share/uv/python/cpython-3.12
         ln -s ~/.local/share/uv/python/cpython-3.12/bin/python3.12 .venv/bin/python",
    );

    let print_toolchain = r#"cat "${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable""#;
    place.script("home/.cargo/bin/cargo", print_toolchain);
    place.write("home/.rustup/toolchains/stable", "rustup\n");

    let folders = [
        place.path("ws/.venv/bin"),
        place.path(node).join("bin"),
        place.path("home/.cargo/bin"),
        place.path("home/.local/bin"),
        // Even this must not show the home.
        place.path("home"),
        "/usr/bin".into(),
        "/bin".into(),
    ];
    let path = env::join_paths(folders).unwrap();
    place.env.push(("PATH", path.into_string().unwrap()));
}

#[test]
fn toolchains_under_home_run_and_the_credentials_beside_them_stay_hidden() {
    for tier in available(&CONFINING_TIERS) {
        let mut place = Place::new();
        install_toolchains(&mut place);
        let secrets = [
            "home/.npmrc",
            "home/.nvm/versions/node/v1/etc/npmrc",
            "home/.cargo/credentials.toml",
            "home/.local/share/uv/credentials/token",
            "home/.local/share/keyrings/login",
        ];
        for secret in secrets {
            place.write(secret, "s");
        }

        let server = place.serve(json!({"isolation": tier}));
        assert_eq!(server.sh("npm; python; cargo"), "nvm\nuv\nrustup\n");

        let reason = match tier {
            Isolation::Full => "No such file",
            _ => "Permission denied",
        };
        for secret in secrets {
            let read = format!("cat {}", place.path(secret).display());
            assert_eq!(place.outside(&read), "s");
            assert_has(server.fails(&read), reason);
        }

        // The commands' home lasts from call to call, and is not the owner's.
        server.sh("echo kept >~/note");
        assert_eq!(server.sh("cat ~/note"), "kept\n");
        assert_eq!(place.read_if_present("home/note"), None);
    }
}
