//! Real toolchains keep working under isolation, with no configuration.

use crate::common::*;
use agent_socket::Isolation;
use serde_json::json;

/// With the real path and home, as a user would start it.
fn with(tool: &str, files: &[(&str, &str)], command: &str, expected: &str) {
    for tier in [Isolation::Full, Isolation::Landlock] {
        if machine_has(
            &format!("{tool} and isolation {tier:?}"),
            program(tool).is_some() && works(tier),
        ) {
            let mut place = Place::new();
            place.env = ["PATH", "HOME", "RUSTUP_HOME", "CARGO_HOME"]
                .into_iter()
                .filter_map(|name| Some((name, std::env::var(name).ok()?)))
                .collect();
            files
                .iter()
                .for_each(|(name, text)| drop(place.write(&format!("ws/{name}"), text)));
            assert_has(
                place
                    .serve(json!({"isolation": tier, "limits": {"memoryMiB": 1024}}))
                    .sh(command),
                expected,
            );
        }
    }
}

#[test]
fn a_rust_project_builds_and_tests_with_a_cached_dependency() {
    let manifest = "[package]\nname = \"p\"\nedition = \"2021\"\n[lib]\ndoctest = false\n[dependencies]\nitoa = \"1\"";
    let code = "#[test] fn t() { assert_eq!(itoa::Buffer::new().format(7), \"7\") }";
    with(
        "cargo",
        &[("Cargo.toml", manifest), ("src/lib.rs", code)],
        "cargo test --offline -q",
        "1 passed",
    );
}

#[test]
fn python_has_its_pools_event_loop_ptys_sockets_and_caches() {
    let code = r#"
import asyncio, multiprocessing, os, socket, tempfile
async def main():
    assert await (await asyncio.create_subprocess_shell("exit 3")).wait() == 3
if __name__ == "__main__":
    asyncio.run(main())
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
    for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, tempfile.mktemp()):
        server = socket.create_server(address, family=family)
        socket.socket(family).connect(server.getsockname())
    os.mkdir("d"); os.rename("t.py", "d/t.py")
    print(os.isatty(os.openpty()[1]))
"#;
    let command = "python3 t.py && head -c 5 /dev/urandom | wc -c && echo ok >/dev/stdout && mkdir -p ~/.cache/x && touch ~/.cache/x/lock";
    with("python3", &[("t.py", code)], command, "True\n5\nok\n");
}

#[test]
fn node_runs_workers_and_children_under_the_memory_limit() {
    let code = "new (require('worker_threads').Worker)('console.log(require(\"child_process\").execSync(\"echo hi\") + \"\")', {eval: true})";
    with("node", &[("t.js", code)], "node t.js", "hi");
}

#[test]
fn the_jvm_starts_under_the_memory_limit() {
    with(
        "javac",
        &[(
            "T.java",
            "class T { public static void main(String[] a) { System.out.println(6 * 7); } }",
        )],
        "javac T.java && java T",
        "42",
    );
}

#[test]
fn a_c_project_builds_with_make() {
    with(
        "make",
        &[("t.c", "#include <stdio.h>\nint main() { puts(\"built\"); }")],
        "make -s -j2 t && ./t",
        "built",
    );
}

#[test]
fn toolchains_under_home_run_and_the_credentials_beside_them_stay_hidden() {
    for tier in [Isolation::Full, Isolation::Landlock]
        .into_iter()
        .filter(|&tier| machine_has("that tier", works(tier)))
    {
        let mut place = Place::new();
        place.script(
            "home/.nvm/versions/node/v1/lib/node_modules/npm/cli",
            "echo npm",
        );
        place.script(
            "home/.local/share/uv/python/cpython-3.12.1/bin/python3.12",
            "cat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/python3.12/os.py\"",
        );
        place.script(
            "home/.cargo/bin/cargo",
            "cat \"${RUSTUP_HOME:-$HOME/.rustup}/toolchains/stable\"",
        );
        [
            (
                ".local/share/uv/python/cpython-3.12.1/lib/python3.12/os.py",
                "uv\n",
            ),
            (".rustup/toolchains/stable", "rustup\n"),
        ]
        .iter()
        .for_each(|(name, text)| drop(place.write(&format!("home/{name}"), text)));
        let secrets = [
            ".npmrc",
            ".nvm/versions/node/v1/etc/npmrc",
            ".cargo/credentials.toml",
            ".local/share/uv/credentials/token",
            ".local/share/keyrings/login",
        ];
        let secrets = secrets.map(|name| place.write(&format!("home/{name}"), "s"));
        place.outside(
            "mkdir -p ~/.nvm/versions/node/v1/bin ~/.local/bin .venv/bin; ln -s ../lib/node_modules/npm/cli ~/.nvm/versions/node/v1/bin/npm
             ln -s cpython-3.12.1 ~/.local/share/uv/python/cpython-3.12; ln -s ~/.local/share/uv/python/cpython-3.12/bin/python3.12 .venv/bin/python",
        );
        let (home, workspace) = (place.path("home"), place.workspace());
        place.env = vec![(
            "PATH",
            format!(
                "{1}/.venv/bin:{0}/.nvm/versions/node/v1/bin:{0}/.cargo/bin:{0}/.local/bin:{0}:/usr/bin:/bin",
                home.display(),
                workspace.display()
            ),
        )];
        let server = place.serve(json!({"isolation": tier}));
        assert_eq!(
            server.sh("npm; python; cargo; touch ~/kept"),
            "npm\nuv\nrustup\n"
        );
        server.sh("test -e ~/kept");
        secrets
            .iter()
            .for_each(|secret| drop(server.fails(&format!("cat {}", secret.display()))));
        assert!(!home.join("kept").exists());
    }
}
