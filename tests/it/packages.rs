//! The krew manifest and the Homebrew formula that the release workflow writes.

// The script needs a newer bash than macOS has.
#![cfg(target_os = "linux")]

use serde_json::Value;

use crate::support::Rolltop;

#[test]
fn each_archive_of_the_workflow_gets_its_own_checksum_and_a_missing_one_is_an_error() {
    let workflow: Value = serde_saphyr::from_str(include_str!("../../.github/workflows/release.yml")).unwrap();
    let builds = workflow["jobs"]["build"]["strategy"]["matrix"]["include"].as_array().unwrap();
    let archive = |build: &Value| format!("rolltop-v1.2.3-{}.tar.gz", build["target"].as_str().unwrap());
    let sums: Vec<_> = builds.iter().enumerate().map(|(at, build)| format!("{at:064}  {}\n", archive(build))).collect();
    let script =
        Rolltop::program(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/packages")).args(["team/rolltop", "v1.2.3"]);
    let read = |name: &str| std::fs::read_to_string(script.home().join(name)).unwrap();

    std::fs::write(script.home().join("SHA256SUMS"), sums[1..].concat()).unwrap();
    script.run().exits(1).complains(&archive(&builds[0]));
    std::fs::write(script.home().join("SHA256SUMS"), sums.concat()).unwrap();
    script.run().exits(0);

    let (plugin, formula): (Value, _) = (serde_saphyr::from_str(&read("rolltop.yaml")).unwrap(), read("rolltop.rb"));
    assert_eq!(plugin["spec"]["platforms"].as_array().unwrap().len(), builds.len());
    for platform in plugin["spec"]["platforms"].as_array().unwrap() {
        let [uri, sum] = ["uri", "sha256"].map(|key| platform[key].as_str().unwrap());
        assert!(sums.contains(&format!("{sum}  {}\n", uri.rsplit('/').next().unwrap())), "{platform}");
        let is_in_formula = formula.contains(&format!("url \"{uri}\"\n      sha256 \"{sum}\""));
        assert_eq!(is_in_formula, platform["selector"]["matchLabels"]["os"] != "windows", "{formula}");
    }
}
