//! The SHA-256 of the texts by which Vibe's own commands are known.

/// Each hash is in lower-case hex. The comments give the words that follow a script.
pub(crate) struct KnownHashes {
    /// Runs the helper: `DIGEST OPERATION OPTION PAYLOAD`.
    pub(super) run_helper: &'static str,
    /// Installs the helper: `DIGEST SOURCE`.
    pub(super) install_helper: &'static str,
    /// Starts a file for a payload that is too long for a command line: `CHUNK`.
    pub(super) create_upload: &'static str,
    /// Adds to that file: `PATH CHUNK`.
    pub(super) append_upload: &'static str,
    /// Not a script but a whole shell line, which lists `.vibe/` at the start of a run.
    pub(super) project_probe: &'static str,
    /// The helpers that we have read. Loading one has no effect and makes no state that two calls
    /// could not share, and its `bash` starts the shell under `_SESSION_GUARD`.
    pub(super) helpers: &'static [&'static str],
}

/// The scripts are the same in Vibe 2.26.1, 3.0.1 and 3.0.3.
pub(crate) const VIBE: KnownHashes = KnownHashes {
    run_helper: "b8bd1a47006e1ac5e4ef81d298204c18ec08f6a11015e312fef405a0a17bbc8d",
    install_helper: "f2e85a03cf3920ca2323b65abbf6ccb426c37055cde07e910871f364598d752e",
    create_upload: "607185483ef026f9d7179371dcd70a5dc97e840c97477db801a0725fdc23631c",
    append_upload: "cc7f7f3d5ce02e4ef64cdd282f7844eab1c5fec47dceb3eece905571dc32ca96",
    project_probe: "08e4c848052998e96fd16f5ae7d39eade32e3fea1cd163d7e525a21eee37048f",
    helpers: &[
        // 2.26.1
        "10526afbf5402170e4dcea190ec50090d2886ceb5352de416b7191cb8048d8c3",
        // 3.0.1
        "50accaf6766a25f1150a79934527677f6448618042de115746738142335b66ce",
        // 3.0.3
        "a7329fc5161afbaa44e4b8b75bbe99e1d7006b7c0719ab46110c094a1f355315",
    ],
};
