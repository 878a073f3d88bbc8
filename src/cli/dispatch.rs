//! The entry point of the command line. It parses the arguments, runs the chosen command, and turns
//! the command's result into an exit code.

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use lbsteward_core::audit::ComplianceResult;

use super::{
    audit, check, crds, diff, explain, exposure, import, nodes, output, render, replacement, run,
};

/// Manage and audit the cloud load balancers of a Kubernetes cluster: their tags, and who can
/// connect to them
#[derive(Parser)]
#[command(
    name = "lbsteward",
    version,
    after_help = "\
Examples:
  lbsteward crds | kubectl apply -f -             install the CRDs
  lbsteward run --platform aws                    run the operator against your kubeconfig
  lbsteward render -f router.yaml --platform aws  print the Service, without a cluster
  lbsteward audit -f policy.yaml                  check every load balancer against a policy
  lbsteward report audits/*.json > fleet.html     merge the audits of several clusters
  lbsteward exposure --port 22                    see who can connect to port 22
  lbsteward diff -f policy.yaml                   see what applying a policy would change
  lbsteward check -f manifests/ --platform aws    check manifests against policies, in CI
  lbsteward explain service/web                   see why a tag is missing
  lbsteward approve router --wait                 approve a replacement and follow it

Every flag can also be set with an environment variable named LBSTEWARD_<FLAG>,
such as LBSTEWARD_DRIFT_INTERVAL for --drift-interval."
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
        /// The shell to print the script for
        shell: clap_complete::Shell,
    },
}

/// Parses the process's arguments and runs the chosen command.
pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(run) => block_on(run.execute()),
        Command::Render(render) => render.execute(),
        Command::Check(check) => Ok(exit_code(check.execute())),
        Command::Audit(audit) => run_to_exit_code(audit.execute()),
        Command::Report(merge) => Ok(exit_code(merge.execute())),
        Command::Exposure(exposure) => run_to_exit_code(exposure.execute()),
        Command::Diff(diff) => run_to_exit_code(diff.execute()),
        Command::Explain(explain) => run_to_exit_code(explain.execute()),
        Command::Approve(approve) => run_to_exit_code(approve.execute()),
        Command::Abort(abort) => run_to_exit_code(abort.execute()),
        Command::Import(import) => run_to_exit_code(import.execute()),
        Command::Nodes(nodes) => block_on(nodes.execute()),
        Command::Crds(crds) => crds.execute(),
        Command::Completions { shell } => completions(shell),
    };
    result.unwrap_or_else(|error| {
        output::complain(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

/// Returns the exit code for a command's result: 0 for compliant, 1 for violations or differences,
/// and 2 for unknown. An error is printed and counts as unknown.
fn exit_code(result: anyhow::Result<ComplianceResult>) -> ExitCode {
    let evaluation = result.unwrap_or_else(|error| {
        output::complain(&format!("{error:#}"));
        ComplianceResult::Unknown
    });
    ExitCode::from(match evaluation {
        ComplianceResult::Compliant => 0,
        ComplianceResult::Violation => 1,
        ComplianceResult::Unknown => 2,
    })
}

/// Runs an async command, and converts its `ComplianceResult` with `exit_code`.
fn run_to_exit_code(
    command: impl Future<Output = anyhow::Result<ComplianceResult>>,
) -> anyhow::Result<ExitCode> {
    block_on(async { Ok(exit_code(command.await)) })
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    // The commands mostly wait for I/O, so two threads are enough. One thread for each core of a
    // large node would only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let result = runtime.block_on(command);
    if result.is_err() {
        // Watches fail when the runtime shuts down, and their warnings would bury the error that
        // caused the exit. Holding the stderr lock forever silences every thread except this one,
        // which prints that error.
        std::mem::forget(std::io::stderr().lock());
    }
    // Do not wait for background tasks: a DNS lookup that hangs must not delay the exit.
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
                assert!(flag.get_help().is_some(), "--{long} has no help text");
            }
        }
    }
}
