//! The public server recognises Vibe's own commands. The forms that need one of Vibe's scripts are
//! tested in `src/vibe/` with stand-ins, and in `tests/agents` with the real ones.

use crate::common::{Place, assert_has};
use agent_socket::{ActionKind, Decision};

const GIT_PROBE: &str = "git -c core.fsmonitor= --no-optional-locks branch --show-current";

#[test]
fn the_git_probe_passes_a_rule_that_stops_the_same_line_with_more_behind_it() {
    let place = Place::new();
    place.outside("git init --quiet --initial-branch trunk");
    let server = place.embed(|host| host.rule(ActionKind::Shell, "*", Decision::deny("No shell.")));

    assert_eq!(server.sh(GIT_PROBE).trim_end(), "trunk");

    let longer = format!("{GIT_PROBE}; touch made");
    assert_has(server.fails(&longer), "denied: No shell.");
    assert!(!place.path("ws/made").exists());

    assert_eq!(place.column("call", "op"), ["housekeeping", "shell"]);
    assert_eq!(place.column("call", "target"), ["git probe", &longer]);
}
