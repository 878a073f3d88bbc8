//! Runs the getting-started guide and the rollout guide exactly as they are written.

use std::{fs, os::unix::fs::symlink};

use regex::Regex;
use serde_json::json;
use tempfile::TempDir;

use crate::harness::{World, aws, eventually, in_repo};

#[test]
fn the_commands_of_getting_started_do_what_it_says() {
    World::alone(|world| assert!(follow(world, "getting-started.md") > 15));
}

#[test]
fn the_commands_of_the_rollout_guide_do_what_it_says() {
    World::alone(|world| {
        let metadata = json!({"annotations": {aws::TAGS: "environment=prod"}});
        let load_balancer = world.foreign_service("web", metadata).load_balancer();
        load_balancer.tag(json!({"company": "other"}));

        assert!(follow(world, "rollout.md") > 10);

        load_balancer.wait_for_tags(json!({"environment": "prod", "company": "acme"}));
    });
}

/// Follows a guide as a reader would, and returns the number of commands that it ran.
///
/// It saves each `yaml` block under the file name in its first line. It repeats each command of a
/// `console` block until the command has the exit code and the output that the guide shows.
fn follow(world: &World, guide: &str) -> usize {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    symlink(in_repo("manifests"), folder.join("manifests")).unwrap();
    symlink(in_repo("tests/fixtures/chart"), folder.join("chart")).unwrap();
    fs::create_dir(folder.join("policies")).unwrap();
    let tools = in_repo("tools/run");
    let helm = format!("helm() {{ {} helm \"$@\"; }}\n", tools.display());

    let guide = fs::read_to_string(in_repo("docs/guides").join(guide)).unwrap();
    let blocks = Regex::new(r"(?s)```(yaml|console)\n(.*?)```").unwrap();
    let mut commands = 0;
    for block in blocks.captures_iter(&guide) {
        if &block[1] == "yaml" {
            let name = block[2].lines().next().unwrap().trim_start_matches("# ");
            fs::write(folder.join(name), &block[2]).unwrap();
            continue;
        }
        for step in format!("\n{}", &block[2]).split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let code = command
                .split_once("# exits ")
                .map_or(0, |(_, code)| code.parse().unwrap());
            let script = format!("{helm}{command}");
            let run = || world.shell(folder, &script).into_parts();
            eventually(step, run, |(exit, stdout, stderr)| {
                *exit == Some(code) && shows(&format!("{stdout}{stderr}"), shown)
            });
            commands += 1;
        }
    }
    commands
}

/// True if the output contains each line that the guide shows. Spacing is ignored, and `…` in the
/// guide stands for any text.
fn shows(output: &str, shown: &str) -> bool {
    let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let output = squeeze(output);
    shown
        .lines()
        .flat_map(|line| line.split('…'))
        .all(|piece| output.contains(&squeeze(piece)))
}
