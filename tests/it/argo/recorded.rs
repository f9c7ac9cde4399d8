//! Recordings of the real Argo CD give the same verdicts with no cluster.

use crate::support::rolltop;

#[test]
fn each_recorded_commit_gets_its_verdict() {
    let cases = [
        ("good", 0, "waiting for the PreSync hook job/migrate"),
        ("no-change", 0, "changes no manifest"),
        ("overtaken", 0, "which contains"),
        ("overtaken-unknown", 5, "Waiting for Argo CD to see commit"),
        ("bad-image", 3, "lab.invalid/app:nope"),
        ("hook", 3, "FATAL column exists"),
        ("sync-failed", 3, "cannot render the newest commit: extra.yaml"),
        ("refused", 3, "deploy/api was refused"),
        ("behind", 3, "cannot be synced while the sync of"),
        ("sync-blocked", 4, "a deny window is active"),
        ("elsewhere", 3, "lab.invalid/app:nope"),
        ("unreached", 0, "Not checked: deploy/api"),
    ];
    for (name, exit, words) in cases {
        let file = format!("{}/tests/recordings/argo/{name}.jsonl.gz", env!("CARGO_MANIFEST_DIR"));
        rolltop(["status", "--replay", &file, "--patience", "3s"]).run().exits(exit).prints(words);
    }
}
