//! `make bench`: the release binary against a real apiserver and moto, beside a bare client that
//! makes only the unavoidable writes. Arguments are the numbers of IngressControllers to try.

mod cloud;
mod operator;
#[path = "../../tests/e2e/harness/port.rs"]
mod port;
mod sandbox;
mod timing;

use std::time::Duration;

use anyhow::Result;
use comfy_table::{Table, presets};
use serde_json::json;

use operator::Operator;
use sandbox::Sandbox;
use timing::Timings;

const UNRELATED_SERVICES: usize = 10_000;

type Figures = Vec<(&'static str, String)>;

#[tokio::main]
async fn main() -> Result<()> {
    let mut sizes: Vec<usize> = std::env::args().filter_map(|it| it.parse().ok()).collect();
    if sizes.is_empty() {
        sizes = vec![100, 1000];
    }
    let mut columns = Vec::new();
    for &size in &sizes {
        columns.push(measure(size).await?);
    }
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(
        ["IngressControllers".to_owned()]
            .into_iter()
            .chain(sizes.iter().map(usize::to_string)),
    );
    for (row, (name, _)) in columns[0].iter().enumerate() {
        table.add_row(
            [*name]
                .into_iter()
                .chain(columns.iter().map(|column| column[row].1.as_str())),
        );
    }
    println!("{table}");
    Ok(())
}

async fn measure(size: usize) -> Result<Figures> {
    eprintln!("{size} IngressControllers: the operator");
    let sandbox = Sandbox::start().await?;
    sandbox.set_policy("1").await?;
    let operator = Operator::start(&sandbox, "1h").await?;
    let idle = operator.peak_mib()?;
    let (ours, sample) = Timings::of_operator(&sandbox, size).await?;
    eprintln!("{size} IngressControllers: AWS, rest and memory");
    let rest = with_cloud(&sandbox, operator, size, ours.creation_writes).await?;
    drop(sandbox);

    eprintln!("{size} IngressControllers: the floor");
    let floor = Timings::of_floor(&Sandbox::start().await?, size, &sample).await?;
    let ratio = |ours: Duration, floor: Duration| {
        format!(
            "{:.2} ({ours:.2?} / {floor:.2?})",
            ours.div_duration_f64(floor)
        )
    };
    let timed = [
        (
            "converge, to the floor",
            ratio(ours.converge, floor.converge),
        ),
        (
            "one policy change, to the floor",
            ratio(ours.policy_change, floor.policy_change),
        ),
        (
            "recreate a Service, to the floor",
            ratio(ours.recreate, floor.recreate),
        ),
        ("peak memory, idle", format!("{idle:.1} MiB")),
    ];
    Ok(timed.into_iter().chain(rest).collect())
}

/// Here moto is the bottleneck, so calls are counted instead of time.
async fn with_cloud(
    sandbox: &Sandbox,
    operator: Operator,
    size: usize,
    creation_writes: f64,
) -> Result<Figures> {
    let each = |count: f64| format!("{:.2}", count / size as f64);
    let writes = sandbox.operator_writes().await?;
    cloud::provision_all(sandbox).await?;
    sandbox
        .controllers_where(size, |it| is_ready(it, "2"))
        .await?;
    let to_ready = creation_writes + sandbox.operator_writes().await? - writes;
    let verifying = operator.aws_calls("").await?;

    sandbox.set_policy("3").await?;
    sandbox
        .controllers_where(size, |it| is_ready(it, "3"))
        .await?;
    let changing = operator.aws_calls("").await? - verifying;
    let loaded = operator.peak_mib()?;
    drop(operator);

    let unrelated =
        |n| json!({"metadata": {"name": format!("other-{n}")}, "spec": {"clusterIP": "None"}});
    timing::for_each(UNRELATED_SERVICES, async |n| {
        sandbox.create(&sandbox.services, unrelated(n)).await
    })
    .await?;
    let writes = sandbox.operator_writes().await?;
    let operator = Operator::start(sandbox, "1h").await?;
    operator.wait_until_verified_since(0, size).await?;
    let sweep = operator.aws_calls("").await?;
    drop(operator);
    let operator = Operator::start(sandbox, "2s").await?;
    for _ in 0..3 {
        operator
            .wait_until_verified_since(k8s_openapi::jiff::Timestamp::now().as_second(), size)
            .await?;
    }
    let at_rest = sandbox.operator_writes().await? - writes
        + operator
            .aws_calls("AddTags|RemoveTags|CreateTags|DeleteTags")
            .await?;
    Ok(vec![
        (
            "peak memory, after all of the above",
            format!("{loaded:.1} MiB"),
        ),
        (
            "peak memory, restarted beside 10,000 other Services",
            format!("{:.1} MiB", operator.peak_mib()?),
        ),
        (
            "Kubernetes writes from creation to Ready, each",
            each(to_ready),
        ),
        (
            "writes after a restart and over three sweeps",
            at_rest.to_string(),
        ),
        (
            "AWS calls to verify a new load balancer, each",
            each(verifying),
        ),
        ("AWS calls for one tag change, each", each(changing)),
        ("AWS calls for one sweep, each", each(sweep)),
    ])
}

fn is_ready(controller: &serde_json::Value, revision: &str) -> bool {
    let mut conditions = controller["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    timing::has_revision(controller, revision)
        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}
