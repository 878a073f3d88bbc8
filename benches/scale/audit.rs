//! Counts the AWS calls that `lbsteward audit` makes for each load balancer, when an ExposurePolicy
//! makes it read the listeners too.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    aws::{CLIENTS, REGION},
    binary, cloud,
    report::Report,
    sandbox::Sandbox,
    timing::for_each,
};

const BALANCERS: usize = 100;
const PORTS: [u16; 2] = [80, 443];
/// The upper limit for the number of calls per load balancer.
const TARGET: f64 = 2.5;

pub async fn measure() -> Result<Report> {
    let mut report = Report::new(format!("AWS calls for an audit, for each of {BALANCERS}"));
    for (title, annotations) in [
        ("Classic", json!({})),
        ("NLB with a security group", json!({cloud::TYPE: "nlb"})),
    ] {
        report.progress(title);
        let sandbox = Sandbox::start().await?;
        build(&sandbox, &annotations).await?;
        for (title, rules) in [
            (title, json!({"sourceRanges": [CLIENTS]})),
            ("the same with TLS and minTLS", json!({"minTLS": "1.2"})),
            (
                "the same with TLS, minTLS and require",
                json!({"minTLS": "1.2", "require": ["AccessLogs"]}),
            ),
        ] {
            let (min_tls, has_require) = (rules["minTLS"].clone(), rules["require"].is_array());
            sandbox.aws.account.lock().ends_tls = !min_tls.is_null();
            sandbox
                .set_exposure_policy(json!({"allowedScopes": ["External"], "external": rules}))
                .await?;
            let calls = &sandbox.aws.calls;
            let start = calls.now();
            ensure_listeners(&audit(&sandbox).await?, &min_tls)?;
            let span = start..calls.now();
            let actions = calls.by_action(span.clone());
            ensure!(
                actions.contains("Attributes") == has_require,
                "only require needs the attributes: {actions}"
            );
            let each = span.len() as f64 / BALANCERS as f64;
            report.add(title, each, &actions, Some(TARGET));
        }
    }
    Ok(report)
}

async fn build(sandbox: &Sandbox, annotations: &Value) -> Result<()> {
    sandbox.aws.account.lock().gives_nlbs_groups = true;
    let ports = PORTS.map(|port| json!({"name": format!("port-{port}"), "port": port}));
    for_each(BALANCERS, async |n| {
        let service = json!({
            "metadata": {"name": format!("web-{n}"), "annotations": annotations},
            "spec": {"type": "LoadBalancer", "ports": ports, "loadBalancerSourceRanges": [CLIENTS]},
        });
        sandbox.create(&sandbox.services, &service).await
    })
    .await?;
    cloud::provision_all(sandbox).await
}

/// Runs `lbsteward audit` and returns its rows. Fails unless every load balancer is compliant.
async fn audit(sandbox: &Sandbox) -> Result<Vec<Value>> {
    let mut command = binary::isolated(binary::path());
    command
        .args([
            "audit",
            "--platform=aws",
            "--aws-rate=100000",
            "--output=json",
        ])
        .env("KUBECONFIG", &sandbox.kubeconfig)
        .env("AWS_ENDPOINT_URL", &sandbox.aws.endpoint)
        .env("AWS_REGION", REGION);
    let output = tokio::task::spawn_blocking(move || command.output()).await??;
    ensure!(
        output.status.success(),
        "the audit ended with {}: {}{:.2000}",
        output.status,
        String::from_utf8_lossy(&output.stderr),
        String::from_utf8_lossy(&output.stdout),
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// Fails unless every row has the expected listeners, read back from AWS. A low number of calls
/// would be meaningless if the audit had skipped the listeners.
fn ensure_listeners(rows: &[Value], min_tls: &Value) -> Result<()> {
    ensure!(rows.len() == BALANCERS, "the audit has {} rows", rows.len());
    let wanted = PORTS.map(|port| json!([port, [CLIENTS], min_tls, "ReadBack"]));
    for row in rows {
        let listeners = row["listeners"].as_array().context("listeners")?.iter();
        let found =
            listeners.map(|it| json!([it["port"], it["sources"], it["minTLS"], it["basis"]]));
        ensure!(found.eq(wanted.clone()), "these listeners are wrong: {row}");
    }
    Ok(())
}
