//! The guide from no policy to an enforced one, run as it is written.

use std::fs;

use regex::Regex;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{World, aws, eventually, in_repo};

#[test]
fn the_guides_commands_do_what_it_says() {
    World::alone(|world| {
        let theirs = world
            .foreign_service(
                "web",
                json!({"annotations": {aws::TAGS: "environment=prod"}}),
            )
            .load_balancer();
        theirs.tag(json!({"company": "other"}));
        let folder = TempDir::new().unwrap();
        let programs = format!(
            "helm() {{ {} helm \"$@\"; }}\n",
            in_repo("tools/run").display()
        );
        std::os::unix::fs::symlink(in_repo("manifests"), folder.path().join("manifests")).unwrap();
        std::os::unix::fs::symlink(in_repo("tests/fixtures/chart"), folder.path().join("chart"))
            .unwrap();
        fs::create_dir(folder.path().join("policies")).unwrap();

        let guide = fs::read_to_string(in_repo("docs/guides/rollout.md")).unwrap();
        let blocks = Regex::new(r"(?s)```(yaml|console)\n(.*?)```").unwrap();
        let mut commands = 0;
        for block in blocks.captures_iter(&guide) {
            if &block[1] == "yaml" {
                let name = block[2].lines().next().unwrap().trim_start_matches("# ");
                fs::write(folder.path().join(name), &block[2]).unwrap();
                continue;
            }
            for step in format!("\n{}", &block[2]).split("\n$ ").skip(1) {
                let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
                let code = command
                    .split_once("# exits ")
                    .map_or(0, |(_, code)| code.parse().unwrap());
                let run = || {
                    world
                        .shell(folder.path(), &format!("{programs}{command}"))
                        .into_parts()
                };
                eventually(step, run, |(exit, stdout, stderr)| {
                    *exit == Some(code) && shows(&format!("{stdout}{stderr}"), shown)
                });
                commands += 1;
            }
        }
        assert!(commands > 10);
        theirs.wait_for_tags(json!({"environment": "prod", "company": "acme"}));
    });
}

/// Each line that the guide shows is in the output, but for spacing and for what `…` stands for.
fn shows(output: &str, shown: &str) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let output = squeeze(output);
    shown
        .lines()
        .flat_map(|line| line.split('…'))
        .all(|piece| output.contains(&squeeze(piece)))
}
