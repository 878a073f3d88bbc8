//! How the operator handles Ingresses and Gateways.

mod frontend_nlb;
mod gateway;
mod groups;
mod ingress;

use serde_json::{Value, json};

use crate::harness::{Policy, Request, World, items, text, with};

fn running() -> World {
    let world = World::with_lb_controller();
    world.operator.start();
    world
}

fn for_ingresses(spec: Value) -> Value {
    with(json!({"kinds": ["Ingress"]}), spec)
}

/// Returns `ours` plus the tag that the controller's `--default-tags` adds.
fn tags(ours: Value) -> Value {
    with(json!({"managed-by": "lbc"}), ours)
}

fn writes_ingress(request: &Request) -> bool {
    request.is_write() && request.path_has("/ingresses/")
}

/// Waits until the policy covers `count` objects, and all of them are compliant.
#[track_caller]
fn wait_until_compliant(policy: &Policy, count: usize) {
    policy.wait_for_status(|it| it["matched"] == count && it["compliant"] == count);
}

/// Waits until the policy's only violation is `KIND/NAME: REASON`, and returns its message.
#[track_caller]
fn wait_for_violation(policy: &Policy, wanted: &str) -> String {
    let summary = |it: &Value| {
        let [kind, name, reason] = ["kind", "name", "reason"].map(|field| text(&it[field]));
        format!("{kind}/{name}: {reason}")
    };
    let status =
        policy.wait_for_status(|it| items(&it["violations"]).iter().map(summary).eq([wanted]));
    text(&status["violations"][0]["message"])
}
