//! Counts the AWS calls that the operator makes for an ALB that several Ingresses share. It
//! measures a change of tags, and a sweep (the periodic re-reading of every load balancer).

use std::time::Duration;

use anyhow::{Result, ensure};
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    aws::{CLIENTS, Member, Tags},
    ingress,
    operator::{AwsRate, NO_SWEEP, Operator},
    report::Report,
    sandbox::Sandbox,
    timing::for_each,
};

const TAGS: &str = "alb.ingress.kubernetes.io/tags";
/// The name of the one policy in each sandbox.
const POLICY: &str = "all";
/// How many Ingresses share the ALB whose tags change.
const MEMBERS: usize = 3;
/// How often the stand-in for the AWS Load Balancer Controller copies the tags annotations to AWS.
const CONTROLLERS_PERIOD: Duration = Duration::from_secs(2);
/// A tag change counts as finished after this long without an AWS call. This is longer than the
/// operator waits for the AWS Load Balancer Controller to apply the tags.
const SILENCE: Duration = Duration::from_secs(6);

const ALBS: usize = 20;
const GROUP_SIZES: [usize; 3] = [1, 3, 10];
const SWEEPS: usize = 2;
const DRIFT_INTERVAL: Duration = Duration::from_secs(2);

pub async fn measure() -> Result<Report> {
    let mut report = Report::new("AWS calls for an ALB".to_owned());
    let sandboxes = (Sandbox::start().await?, Sandbox::start().await?);
    report.progress("tag changes and sweeps");
    // Both measurements mostly wait, so they run concurrently.
    let (changes, sweeps) = tokio::try_join!(tag_changes(&sandboxes.0), sweeps(&sandboxes.1))?;
    for it in changes.into_iter().chain(sweeps) {
        report.add(&it.measure, it.calls, &it.actions, it.at_most);
    }
    report.progress("done");
    Ok(report)
}

/// One row of the report.
struct Figure {
    measure: String,
    calls: f64,
    /// The number of calls of each AWS action, as text.
    actions: String,
    /// The upper limit that `calls` should meet, if there is one.
    at_most: Option<f64>,
}

async fn tag_changes(sandbox: &Sandbox) -> Result<Vec<Figure>> {
    sandbox.create_alb_class().await?;
    let address = create_group(sandbox, "default", "shop", MEMBERS).await?;
    let _operator = Operator::start(sandbox, NO_SWEEP, AwsRate::Unlimited).await?;
    let with_controller = async |tags: Value| {
        tokio::select! {
            result = enforce(sandbox, tags) => result,
            result = deliver_tags(sandbox, &address) => result,
        }
    };
    let mut tags = json!({"team": "shop"});
    with_controller(tags.clone()).await?;

    let (calls, mut figures) = (&sandbox.aws.calls, Vec::new());
    for (change, key, value, has_controller) in [
        ("a new tag", "env", "qa", true),
        ("a new value", "env", "prod", true),
        ("a new tag while the controller is down", "cost", "7", false),
    ] {
        let start = calls.now();
        tags[key] = value.into();
        match has_controller {
            true => with_controller(tags.clone()).await?,
            false => enforce(sandbox, tags.clone()).await?,
        }
        let span = start..calls.until_silent(SILENCE).await?;
        sandbox.aws.ensure_all_tagged(key, value)?;
        figures.push(Figure {
            measure: format!("{change}, with {MEMBERS} Ingresses"),
            calls: span.len() as f64,
            actions: calls.by_action(span),
            at_most: has_controller.then_some(15.0),
        });
    }
    Ok(figures)
}

/// Enforces `tags` with a TagPolicy, and returns once the operator has read them back from AWS.
async fn enforce(sandbox: &Sandbox, tags: Value) -> Result<()> {
    let spec = json!({"kinds": ["Ingress"], "enforced": tags});
    sandbox.apply_policy("TagPolicy", POLICY, spec).await?;
    sandbox.until_counted("TagPolicy", POLICY, MEMBERS, 0).await
}

/// Copies the Ingresses' tags annotations to their ALB in a loop, as the AWS Load Balancer
/// Controller would. Returns only on an error.
async fn deliver_tags(sandbox: &Sandbox, address: &str) -> Result<()> {
    let annotated = |ingress: &DynamicObject| -> Tags {
        let text = ingress.annotations().get(TAGS).map_or("", String::as_str);
        let pairs = text.split(',').filter_map(|it| it.split_once('='));
        Tags::from_iter(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())))
    };
    let api = sandbox.api("networking.k8s.io", "Ingress", Some("default"));
    loop {
        sleep(CONTROLLERS_PERIOD).await;
        let members = api.list(&ListParams::default()).await?;
        let tags = Vec::from_iter(members.iter().map(annotated));
        sandbox.aws.account.lock().tag_application(address, &tags);
    }
}

/// Measures a sweep for each size of Ingress group. Each size has its own namespace, and the policy
/// selects one namespace at a time.
async fn sweeps(sandbox: &Sandbox) -> Result<Vec<Figure>> {
    sandbox.create_alb_class().await?;
    for size in GROUP_SIZES {
        let namespace = format!("of-{size}");
        let object = json!({"metadata": {"name": namespace}});
        let namespaces = sandbox.api("", "Namespace", None);
        sandbox.create(&namespaces, &object).await?;
        for_each(ALBS, async |n| {
            let group = format!("{namespace}-{n}");
            create_group(sandbox, &namespace, &group, size).await?;
            Ok(())
        })
        .await?;
    }
    let mut figures = Vec::new();
    for size in GROUP_SIZES {
        figures.push(sweep(sandbox, size, None).await?);
    }
    figures.push(sweep(sandbox, MEMBERS, Some("AccessLogs")).await?);
    Ok(figures)
}

/// Measures a sweep over the groups of `size` Ingresses. `required` is a setting for the
/// ExposurePolicy's `require` rule.
async fn sweep(sandbox: &Sandbox, size: usize, required: Option<&str>) -> Result<Figure> {
    let spec = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": format!("of-{size}")}},
        "allowedScopes": ["External"],
        "external": {"sourceRanges": [CLIENTS], "require": Vec::from_iter(required)},
    });
    sandbox.apply_policy("ExposurePolicy", POLICY, spec).await?;
    let calls = &sandbox.aws.calls;
    let start = calls.now();
    let _operator = Operator::start(sandbox, DRIFT_INTERVAL, AwsRate::Unlimited).await?;
    sandbox
        .until_counted("ExposurePolicy", POLICY, ALBS * size, 0)
        .await?;
    ensure!(calls.now() > start, "the ALBs comply without being read");
    let span = (calls.sweeps(SWEEPS, DRIFT_INTERVAL, ALBS, calls.now())).await?;
    // Each ALB has one listener, plus a rule and a target group for each Ingress.
    let (listeners, parts) = (1, 1 + 2 * size);
    let rule = required.map_or("", |_| ", under require");
    Ok(Figure {
        measure: format!("a sweep, for each of {ALBS} groups of {size}{rule}"),
        calls: span.len() as f64 / (SWEEPS * ALBS) as f64,
        actions: calls.by_action(span),
        at_most: Some((2 + listeners + parts.div_ceil(20)) as f64),
    })
}

/// Creates the Ingresses of a group and their ALB, and returns the ALB's address.
async fn create_group(
    sandbox: &Sandbox,
    namespace: &str,
    group: &str,
    size: usize,
) -> Result<String> {
    let members = Vec::from_iter((0..size).map(|n| Member {
        namespace: namespace.to_owned(),
        name: format!("{group}-{n}"),
        backend: "web".to_owned(),
    }));
    let address = (sandbox.aws.account.lock()).build_application(group, &members, &Tags::new());
    for Member { name, .. } in &members {
        let object = ingress::manifest(name, Some(group));
        ingress::create(sandbox, namespace, &object, &address).await?;
    }
    Ok(address)
}
