//! Measures how the run time and peak memory of `lbsteward check` grow with the size of its input.

use std::{io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::{
    binary,
    report::{RUNS, Report},
};

/// The default number of objects in the smaller input. The larger input has ten times as many.
pub const OBJECTS: usize = 2_000;
const OBJECTS_IN_A_NAMESPACE: usize = 20;

/// A Python script that runs a command, and prints its run time and peak memory. Only `wait4`
/// reports the peak memory of a finished process, and safe Rust cannot call it.
const MEASURE: &str = "
import os, sys, time
start = time.monotonic()
_, _, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.monotonic() - start, usage.ru_maxrss / 1024)
";

const POLICIES: &str = "\
apiVersion: lbsteward.io/v1
kind: TagPolicy
metadata: {name: finance}
spec:
  services: All
  kinds: [Service, Ingress]
  defaults: {environment: dev}
  enforced: {company: acme}
  fromNamespaceLabels: {team: example.com/team}
  required: [{key: owner}, {key: environment, values: [dev, prod]}]
---
apiVersion: lbsteward.io/v1
kind: ExposurePolicy
metadata: {name: private-by-default}
spec:
  allowedScopes: [Internal]
  exceptions: [{namespace: team-0, reason: the public routers}]
";

pub fn measure(objects: usize) -> Result<Report> {
    let mut report = Report::new("check".to_owned());
    let (mut times, mut peaks) = (Vec::new(), Vec::new());
    let files = [input(10 * objects)?, input(objects)?];
    for _ in 0..RUNS {
        report.progress("a run of each size");
        let (large, small) = (run(files[0].path())?, run(files[1].path())?);
        times.push((large.0, small.0));
        peaks.push((large.1, small.1));
    }
    let sizes = format!("{} objects against {objects}", 10 * objects);
    report.add_ratio(&format!("time, {sizes}"), &times, "s", Some(12.0));
    report.add_ratio(&format!("peak memory, {sizes}"), &peaks, "MiB", Some(12.0));
    Ok(report)
}

fn input(objects: usize) -> Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    let documents = (0..objects).map(|n| format!("---\n{}", object(n)));
    write!(file, "{POLICIES}{}", String::from_iter(documents))?;
    Ok(file)
}

/// Runs `lbsteward check` on `file`. Returns the run time in seconds and the peak memory in MiB.
fn run(file: &Path) -> Result<(f64, f64)> {
    let output = binary::isolated("python3")
        .args(["-I", "-S", "-c", MEASURE])
        .arg(binary::path())
        .args(["check", "--platform=aws", "-f"])
        .arg(file)
        .output()?;
    let text = String::from_utf8(output.stdout)?;
    let mut lines = text.lines().rev();
    let (figures, summary) = (lines.next(), lines.next().unwrap_or_default());
    ensure!(
        summary.ends_with(" 0 unknown") && output.stderr.is_empty(),
        "check did not evaluate every object: {summary} {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let (seconds, mib) = figures
        .and_then(|it| it.split_once(' '))
        .context("figures")?;
    Ok((seconds.parse()?, mib.parse()?))
}

/// Returns the YAML of object number `n`. Every seventh object is public, and every eleventh has no
/// `owner` tag.
fn object(n: usize) -> String {
    let team = format!("team-{}", n / OBJECTS_IN_A_NAMESPACE);
    let (scope, scheme, is_internal) = match n % 7 {
        0 => ("External", "internet-facing", false),
        _ => ("Internal", "internal", true),
    };
    let key = if n.is_multiple_of(11) {
        "contact"
    } else {
        "owner"
    };
    let head = |version: &str, kind: &str| {
        format!(
            "\
apiVersion: {version}
kind: {kind}
metadata:
  name: app-{n}
  namespace: {team}
  labels: {{app.kubernetes.io/name: app-{n}, app.kubernetes.io/managed-by: Helm}}"
        )
    };
    let service = head("v1", "Service");
    let backend = format!(
        "  selector: {{app: app-{n}}}
  ports: [{{name: http, port: 80, targetPort: 8080}}, {{name: https, port: 443, targetPort: 8443}}]"
    );
    match n % OBJECTS_IN_A_NAMESPACE {
        0 => format!(
            "\
apiVersion: v1
kind: Namespace
metadata: {{name: {team}, labels: {{example.com/team: {team}}}}}
"
        ),
        1..=2 => format!(
            "{}
spec:
  selector: {{app: app-{n}}}
  tags: {{environment: prod, {key}: devops}}
  endpointPublishingStrategy: {{type: LoadBalancerService, loadBalancer: {{scope: {scope}}}}}
",
            head("lbsteward.io/v1", "IngressController")
        ),
        3..=7 => format!(
            "{service}
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-internal: '{is_internal}'
    service.beta.kubernetes.io/aws-load-balancer-additional-resource-tags: {key}=devops
spec:
  type: LoadBalancer
{backend}
"
        ),
        8..=13 => format!("{service}\nspec:\n{backend}\n"),
        place => {
            let group = match place {
                ..=16 => format!("\n    alb.ingress.kubernetes.io/group.name: {team}-{scheme}"),
                _ => String::new(),
            };
            format!(
                "{}
  annotations:
    alb.ingress.kubernetes.io/scheme: {scheme}
    alb.ingress.kubernetes.io/tags: {key}=devops{group}
spec:
  ingressClassName: alb
  rules:
    - host: app-{n}.example.com
      http:
        paths: [{{path: /, pathType: Prefix, backend: {{service: {{name: app-{}, port: {{number: 80}}}}}}}}]
",
                head("networking.k8s.io/v1", "Ingress"),
                n - 6
            )
        }
    }
}
