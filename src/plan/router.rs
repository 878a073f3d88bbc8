//! What OpenShift's ingress operator says of the routers behind a Service, and of its DNSRecord.

use k8s_openapi::{
    api::core::v1::Service,
    jiff::{SignedDuration, Timestamp},
};
use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::{
    Companion, Place, Plan, Reason, Task, Verdict,
    condition::ConditionType,
    dns,
    shard::{self, POD_LABEL, ROUTER_NAMESPACE},
    verification::NUDGE,
};
use crate::{api::IngressController, platform::Platform};

/// No watch follows native objects that are not ours.
const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(60);
const LOOK_AGAIN_WHILE_REFUSED: SignedDuration = SignedDuration::from_secs(5);

/// Someone else's native IngressController that bears on this one: the one whose routers it selects,
/// or that holds its shard's domain. While a shard has no verdict, it is the cluster's own.
pub fn neighbour_place(controller: &IngressController, native: &Companion) -> Option<Place> {
    let name = match native
        .ours(controller)
        .filter(|_| shard::is_shard(controller))
    {
        Some(native) => match admitted(native) {
            None => "default",
            Some(_) => rival(native)?,
        },
        None if controller.namespace()? == ROUTER_NAMESPACE => {
            controller.spec.selector.as_ref()?.get(POD_LABEL)?
        }
        None => return None,
    };
    Some(shard::place_of_native(name.to_owned()))
}

fn admitted(native: &DynamicObject) -> Option<&Value> {
    let conditions = native.data["status"]["conditions"].as_array()?;
    conditions.iter().find(|it| it["type"] == "Admitted")
}

pub fn is_refused(native: &DynamicObject) -> bool {
    admitted(native).is_some_and(|it| it["status"] == "False")
}

/// The native IngressController that had the domain first.
fn rival(native: &DynamicObject) -> Option<&str> {
    let message = admitted(native).filter(|_| is_refused(native))?["message"].as_str()?;
    let name = message.split_once("conflicts with: ")?.1;
    name.split([',', ']', ' '])
        .next()
        .filter(|it| super::validate::is_dns_name(it))
}

/// OpenShift looks at a refused object again only when it changes, not when its rival goes.
pub(super) fn nudge(task: Task, native: &mut DynamicObject) {
    let now = task.observed.now;
    let last = native
        .annotations()
        .get(NUDGE)
        .and_then(|it| it.parse::<Timestamp>().ok());
    let is_due = last.is_none_or(|last| now.duration_since(last).abs() >= LOOK_AGAIN);
    if is_due && rival(native).is_some() && matches!(task.observed.neighbour, Companion::Absent) {
        native
            .annotations_mut()
            .insert(NUDGE.to_owned(), now.to_string());
    }
}

/// Adds the conditions that rest on OpenShift's word, where it has given one.
pub(super) fn report(task: Task, plan: &mut Plan) {
    let Task {
        controller,
        observed,
        ..
    } = task;
    let (verdict, look_again) = match observed.native.ours(controller) {
        Some(native) => (
            of_shard(task, native),
            rival(native).map(|_| LOOK_AGAIN_WHILE_REFUSED),
        ),
        None if matches!(observed.neighbour, Companion::Unserved) => (None, None),
        None => (
            plan.active.as_ref().and_then(|it| of_selected(task, it)),
            Some(LOOK_AGAIN),
        ),
    };
    plan.from_openshift
        .extend(verdict.map(|it| (ConditionType::RouterReady, it)));
    plan.from_openshift
        .extend(dns::verdict(task).map(|it| (ConditionType::DnsPublished, it)));
    plan.warnings.extend(
        observed
            .native
            .ignored_fields(controller)
            .into_iter()
            .map(|path| {
                format!("OpenShift drops {path}, which it does not know; correct its spelling")
            }),
    );
    if let Some(delay) = look_again {
        plan.wake_by(observed.now + delay);
    }
}

fn of_shard(task: Task, native: &DynamicObject) -> Option<Verdict> {
    let pending = Verdict::unknown(
        Reason::Pending,
        "waiting for OpenShift's ingress operator to admit the routers",
    );
    let Some(condition) = admitted(native) else {
        // Where it has never reported on the cluster's own router either, there is none to wait for.
        let is_running =
            matches!(&task.observed.neighbour, Companion::Present(it) if admitted(it).is_some());
        return is_running.then_some(pending);
    };
    let observed = native.data["status"]["observedGeneration"].as_i64();
    Some(if is_refused(native) {
        let message = format!("OpenShift refuses the routers: {}", condition["message"]);
        Verdict::no(Reason::RouterRefused, message)
    } else if observed.is_some() && observed < native.metadata.generation {
        pending
    } else {
        Verdict::yes(Reason::Accepted, "OpenShift has admitted the routers")
    })
}

/// A router that expects the PROXY protocol fails every connection without it, and the other way round.
fn of_selected(task: Task, service: &Service) -> Option<Verdict> {
    let Companion::Present(native) = &task.observed.neighbour else {
        return None;
    };
    let (name, platform) = (native.name_any(), task.cluster.platform);
    let expects = expects_proxy(
        &native.data["status"]["endpointPublishingStrategy"],
        platform,
    )?;
    let message = |expected: &str, protocol: &str| {
        format!(
            "OpenShift's router {name} expects {expected}, so every connection fails; \
             set protocol: {protocol} under providerParameters"
        )
    };
    Some(
        match (expects, (platform.profile().sends_proxy_protocol)(service)) {
            (true, false) => Verdict::no(
                Reason::ProtocolMismatch,
                message(
                    "the PROXY protocol, which the load balancer does not send",
                    "PROXY",
                ),
            ),
            (false, true) => Verdict::no(
                Reason::ProtocolMismatch,
                message("no PROXY protocol, but the load balancer sends it", "TCP"),
            ),
            _ => Verdict::yes(
                Reason::Accepted,
                format!(
                    "OpenShift's router {name} expects the protocol that the load balancer sends"
                ),
            ),
        },
    )
}

fn expects_proxy(strategy: &Value, platform: Platform) -> Option<bool> {
    let parameters = &strategy["loadBalancer"]["providerParameters"];
    let settings = match strategy["type"].as_str()? {
        "HostNetwork" => &strategy["hostNetwork"],
        "NodePortService" => &strategy["nodePort"],
        "Private" => &strategy["private"],
        _ if platform != Platform::Aws => &parameters["ibm"],
        _ if parameters["aws"]["type"] == "NLB" => &parameters["aws"]["networkLoadBalancer"],
        _ => return Some(true),
    };
    Some(settings["protocol"] == "PROXY")
}
