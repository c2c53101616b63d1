//! What commands see on a stage, and what stays as it was beneath it.

use super::support::*;

#[test]
fn a_later_run_resumes_the_stage() {
    as_each_user(|place| {
        place.outside("echo old >kept; echo old >edited; echo old >gone; chmod 751 .");
        place.staged("fix", "echo new >edited; rm gone; echo new >added");

        let show = "stat -c %a .; grep -r . | sort";
        let staged = "751\nadded:new\nedited:new\nkept:old\n";
        assert_eq!(place.staged("fix", show), staged);
        assert_eq!(place.outside(show), "751\nedited:old\ngone:old\nkept:old\n");
        assert_eq!(place.staged("other", show), place.outside(show));
        assert!(place.stage_folder("fix").join("upper/added").exists());
    });
}
