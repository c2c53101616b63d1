//! What must hold for any config of mise's. The fuzzer and a property test share it.

use super::mise::tools_only;
use super::toml::parse;

const MARK: &str = "not-for-commands";

/// The copy is understood again, holds only tools, and gets nothing of a section that follows.
pub fn toml(input: &[u8]) {
    let config = String::from_utf8_lossy(input);

    if let Some(copy) = tools_only(&config) {
        let entries = parse(&copy).expect("the copy is not understood");
        assert!(entries.iter().all(|entry| entry.key[0] == "tools"));
        assert_eq!(tools_only(&copy), Some(copy));
    }

    if !config.contains(MARK) {
        let copy = tools_only(&format!("{config}\n[env]\nTOKEN = '{MARK}'\n"));
        assert!(!copy.unwrap_or_default().contains(MARK), "{config}");
    }
}
