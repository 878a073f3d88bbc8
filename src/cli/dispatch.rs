//! Parses the arguments, and runs the command.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use lbsteward_core::audit::Judgement;

use super::{
    audit, check, crds, diff, explain, exposure, import, nodes, output, render, replacement, run,
};

/// Keeps the cloud load balancer in front of an ingress router tagged and scoped as declared.
#[derive(Parser)]
#[command(
    name = "lbsteward",
    version,
    after_help = "\
Examples:
  lbsteward crds | kubectl apply -f -             install the CRDs
  lbsteward run --platform aws                    run the operator against your kubeconfig
  lbsteward render -f router.yaml --platform aws  see the Service without a cluster
  lbsteward audit -f policy.yaml                  check every load balancer against a policy
  lbsteward report audits/*.json > fleet.html     merge the audits of several clusters
  lbsteward exposure --port 22                    see who can connect to port 22
  lbsteward diff -f policy.yaml                   see what applying it would change
  lbsteward check -f manifests/ --platform aws    hold manifests against policies, in CI
  lbsteward explain service/web                   see why a tag is missing
  lbsteward approve router --wait                 replace a load balancer, and watch

Every flag also reads LBSTEWARD_<FLAG>, such as LBSTEWARD_DRIFT_INTERVAL."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Run>),
    Render(render::Render),
    Check(check::Check),
    Audit(audit::Audit),
    Report(audit::Merge),
    Exposure(exposure::Exposure),
    Diff(diff::Diff),
    Explain(explain::Explain),
    Approve(replacement::Approve),
    Abort(replacement::Abort),
    #[command(subcommand)]
    Import(import::Import),
    Nodes(Box<nodes::Nodes>),
    Crds(crds::Crds),
    /// Print a completion script for a shell
    Completions {
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(run) => block_on(run.execute()),
        Command::Render(render) => render.execute(),
        Command::Check(check) => Ok(exit_code(check.execute())),
        Command::Audit(audit) => judged(audit.execute()),
        Command::Report(merge) => Ok(exit_code(merge.execute())),
        Command::Exposure(exposure) => judged(exposure.execute()),
        Command::Diff(diff) => judged(diff.execute()),
        Command::Explain(explain) => judged(explain.execute()),
        Command::Approve(approve) => judged(approve.execute()),
        Command::Abort(abort) => judged(abort.execute()),
        Command::Import(import) => judged(import.execute()),
        Command::Nodes(nodes) => block_on(nodes.execute()),
        Command::Crds(crds) => crds.execute(),
        Command::Completions { shell } => completions(shell),
    };
    result.unwrap_or_else(|error| {
        output::complain(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// 0 fine, 1 violations or differences, 2 could not tell.
fn exit_code(result: anyhow::Result<Judgement>) -> ExitCode {
    let judgement = result.unwrap_or_else(|error| {
        output::complain(&format!("{error:#}"));
        Judgement::Unknown
    });
    ExitCode::from(match judgement {
        Judgement::Compliant => 0,
        Judgement::Violation => 1,
        Judgement::Unknown => 2,
    })
}

fn judged(command: impl Future<Output = anyhow::Result<Judgement>>) -> anyhow::Result<ExitCode> {
    block_on(async { Ok(exit_code(command.await)) })
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    // The work is all waiting, and a thread for each core of a large node would only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let result = runtime.block_on(command);
    if result.is_err() {
        // Watches fail as the runtime ends, and their warnings would bury the reason for the exit.
        // From here on only this thread, which prints that reason, can write to stderr.
        std::mem::forget(std::io::stderr().lock());
    }
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "lbsteward", &mut script);
    output::print(script)?;
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_flag_has_help_and_reads_its_variable() {
        for command in Cli::command().get_subcommands() {
            for (flag, long) in command
                .get_arguments()
                .filter_map(|a| Some((a, a.get_long()?)))
            {
                let variable = format!("LBSTEWARD_{}", long.to_uppercase().replace('-', "_"));
                assert_eq!(flag.get_env(), Some(variable.as_ref()));
                assert!(flag.get_help().is_some(), "{long}");
            }
        }
    }
}
