//! Measures the operator's memory and CPU time with TagPolicies whose regular expressions are large
//! when compiled.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    cloud,
    observer::Stage,
    operator::{AwsRate, NO_SWEEP, Operator},
    report::Report,
    sandbox::Sandbox,
    timing,
};

const POLICIES: usize = 10;
const KEYS: [&str; 5] = ["a", "b", "c", "d", "e"];

pub async fn measure(report: &mut Report) -> Result<()> {
    let sandbox = Sandbox::start().await?;
    let operator = Operator::start(&sandbox, NO_SWEEP, AwsRate::Unlimited).await?;
    let required = KEYS.map(|key| json!({"key": key, "pattern": r"\w{1,32}"}));
    for n in 0..POLICIES {
        let spec = json!({"required": required});
        sandbox
            .apply_policy("TagPolicy", &format!("p{n}"), spec)
            .await?;
    }
    let mut controller = timing::controller(0);
    let tags = KEYS.into_iter().chain(["revision"]).map(|key| (key, "1"));
    controller["spec"]["tags"] = Value::from_iter(tags);
    sandbox.create(&sandbox.controllers, &controller).await?;
    sandbox.observer.until_all(1, Stage::Declared(1)).await?;
    cloud::provision_all(&sandbox).await?;
    sandbox.observer.until_all(1, Stage::Ready(1)).await?;
    for n in 0..POLICIES {
        (sandbox.until_counted("TagPolicy", &format!("p{n}"), 1, 0)).await?;
    }
    let what = "ten policies with five large patterns each";
    let (peak, cpu) = (operator.peak_mib()?, operator.cpu()?.as_secs_f64());
    report.add(&format!("{what}: peak memory"), peak, "MiB", Some(50.0));
    report.add(&format!("{what}: CPU"), cpu, "s", Some(2.0));
    Ok(())
}
