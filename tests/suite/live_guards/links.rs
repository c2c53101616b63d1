//! A command's link at a hidden path that is missing stops no call, and hides nothing in silence.

use super::run::*;
use crate::common::*;

#[test]
fn a_commands_link_on_the_way_to_a_missing_file_denies_nothing_and_uncovers_nothing() {
    in_each_users_process(|| {
        let place = Place::new();
        let hiding = sandbox(&place.workspace()).hide("conf/key");
        let run = Run::start(hiding.clone());

        run.sh("ln -s conf conf");
        run.sh("true");
        assert_has(hiding.start().unwrap_err().to_string(), "remove the link");

        run.sh("rm conf; mkdir real; ln -s real conf");
        run.sh("true");
        place.outside("echo secret >conf/key");
        assert_has(run.fails("cat real/key"), DENIED);
    });
}

#[test]
fn a_start_refuses_a_link_to_what_is_read_only_and_warns_of_one_to_a_folder() {
    in_each_users_process(|| {
        let place = Place::new();
        place.write("secrets/env", "secret");
        let start = || sandbox(&place.workspace()).hide(".env").start();

        place.outside("ln -s /usr .env");
        let refusal = start().unwrap_err().to_string();
        assert_has(refusal, "ws/.env\" is a link that commands can change");

        place.outside("mkdir src; ln -sfn src .env");
        let warnings = start().unwrap().warnings().join("\n");
        assert_has(warnings, "ws/src\", all of which is hidden");

        place.outside("ln -sfn ../secrets/env .env");
        let warnings = start().unwrap().warnings().join("\n");
        assert!(!warnings.contains(".env"), "{warnings}");
    });
}
