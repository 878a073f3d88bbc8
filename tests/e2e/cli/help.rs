//! Help, version and shell completions.

use crate::harness::{assert_mentions, lbsteward};

#[test]
fn version_prints_the_name_and_the_number() {
    let expected = format!("lbsteward {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(lbsteward(&["--version"], "").success(), expected);
}

#[test]
fn help_lists_the_commands() {
    let help = lbsteward(&["--help"], "").success();
    assert_mentions(&help, &["run", "render", "crds", "completions"]);
}

#[test]
fn the_help_of_run_names_each_flag_with_its_environment_variable() {
    let help = lbsteward(&["run", "--help"], "").success();
    for flag in [
        "platform",
        "watch-namespace",
        "drift-interval",
        "metrics-addr",
        "log-format",
        "log-level",
    ] {
        let variable = format!("LBSTEWARD_{}", flag.to_uppercase().replace('-', "_"));
        assert_mentions(&help, &[&format!("--{flag}"), &variable]);
    }
}

#[test]
fn bash_completions_know_the_commands_and_flags() {
    let script = lbsteward(&["completions", "bash"], "").success();
    assert_mentions(&script, &["complete -F", "render", "--drift-interval"]);
}
