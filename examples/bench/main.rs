//! Measures agent-socket and its peers, interleaved, and prints medians and ratios.
//!
//! `cargo run --release --example bench [-- SECTION...]`; `docs/performance.md` explains it.
//!
//! To compare two builds, name the other one's binary in `AGENT_SOCKET_BASELINE`. It then takes
//! its turns as `baseline` in each section that has the asyncio server.

mod chain;
mod client;
mod embedded;
mod memory;
mod ordinary_work;
mod patterns;
mod peers;
mod probe;
mod race;
mod repository;
mod runs;
mod sandbox_runtime;
mod scale;
mod second_build;
mod servers;
mod setup;
mod stages;
mod turns;
mod vibe_helper;
mod vibe_run;

use setup::Bench;
use std::env;

struct Section {
    name: &'static str,
    run: fn(&Bench),
}

const fn section(name: &'static str, run: fn(&Bench)) -> Section {
    Section { name, run }
}

const SECTIONS: &[Section] = &[
    section("calls", peers::calls),
    section("srt", peers::sandbox_runtime),
    section("files", peers::files),
    section("start", peers::start),
    section("patterns", patterns::start),
    section("runs", runs::start),
    section("idle", peers::idle),
    section("deadline", peers::deadline),
    section("helper", vibe_helper::bursts),
    section("crowd", vibe_helper::crowd),
    section("first", vibe_helper::first_call),
    section("run", vibe_run::whole_run),
    section("build", ordinary_work::c_build),
    section("rebuild", second_build::second_build),
    section("git", ordinary_work::git_status),
    section("download", ordinary_work::download),
    section("stage", stages::running),
    section("apply", stages::applying),
    section("hosts", scale::hosts),
    section("growth", scale::growth),
    section("chain", chain::chain),
    section("turns", turns::turns),
];

fn main() {
    let args: Vec<String> = env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();

    // The benchmark starts itself like this, to be the entrant that embeds the library.
    if let ["--host", mib, "--socket", socket, "--workspace", workspace] = args[..] {
        embedded::serve(mib.parse().unwrap(), socket, workspace);
        return;
    }

    let names: Vec<&str> = SECTIONS.iter().map(|section| section.name).collect();
    for arg in &args {
        assert!(names.contains(arg), "the sections are {names:?}");
    }

    let bench = Bench::prepare();
    for section in SECTIONS {
        if args.is_empty() || args.contains(&section.name) {
            (section.run)(&bench);
        }
    }
}
