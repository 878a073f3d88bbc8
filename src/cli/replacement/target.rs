//! Access to the IngressController that `approve` or `abort` acts on. This file reads the object,
//! annotates it, and for `--wait` watches it until its load balancer replacement ends.

use std::{convert::Infallible, pin::pin, time::Duration};

use anyhow::{Context, anyhow, bail};
use futures::StreamExt;
use kube::{
    Api, Client,
    api::Patch,
    runtime::watcher::{Config, Event},
};
use lbsteward_core::{
    api::{
        IngressController, IngressControllerStatus, ReplacedService, ReplacementPhase,
        ReplacementStatus,
    },
    audit::ComplianceResult,
    condition::{ConditionType, ConditionValue},
};
use serde_json::json;
use tokio::{
    sync::watch::Receiver,
    time::{sleep, timeout},
};

use super::progress::{progress, timestamped};
use crate::{
    cli::{
        options::{self, NamespaceFlag},
        output::{self, field},
    },
    kube::{
        client::{self, KubeFlags, cause, within_deadline},
        watch,
        writer::patch_params,
    },
};

/// How long to wait for the operator to update the status after a recent edit of the spec.
const STATUS_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a replacement may stay at one step before `--wait` prints the reason.
const STALL_THRESHOLD: Duration = Duration::from_secs(10);

/// The arguments that `approve` and `abort` share.
#[derive(clap::Args)]
pub struct TargetFlags {
    /// The name of the IngressController
    #[arg(value_parser = name)]
    name: String,

    /// Wait until the operator has finished, and print its progress
    ///
    /// The output shows each phase, and the gates that it is waiting for. A gate is a check that a
    /// load balancer must pass before it gets the traffic.
    #[arg(long, env = "LBSTEWARD_WAIT")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    wait: bool,

    /// With --wait, stop waiting after this long and exit 2; the operator still continues
    #[arg(long, env = "LBSTEWARD_TIMEOUT", value_name = "DURATION", value_parser = options::interval)]
    timeout: Option<Duration>,

    #[command(flatten)]
    namespace: NamespaceFlag,

    #[command(flatten)]
    kube: KubeFlags,
}

/// Parses the IngressController's name. The name may have a kind prefix, such as `lbic/NAME` or the
/// longer forms that kubectl prints.
fn name(text: &str) -> Result<String, String> {
    let kinds = [
        "lbic/",
        "ingresscontroller/",
        "ingresscontroller.lbsteward.io/",
    ];
    options::object_name(
        kinds
            .iter()
            .find_map(|kind| text.strip_prefix(kind))
            .unwrap_or(text),
    )
}

/// A client for the one IngressController that the command acts on.
pub struct Target<'a> {
    flags: &'a TargetFlags,
    pub client: Client,
    api: Api<IngressController>,
    /// The object's name in messages, such as `IngressController edge/router`.
    pub title: String,
}

/// How `--wait` ended: the result that selects the exit code, and the final sentence to print.
pub type WaitOutcome = (ComplianceResult, String);

impl TargetFlags {
    pub async fn connect(&self) -> anyhow::Result<Target<'_>> {
        let client = client::connect(&self.kube).await?;
        let namespace = self.namespace.or_default(&client);
        Ok(Target {
            flags: self,
            api: Api::namespaced(client.clone(), &namespace),
            title: format!("IngressController {namespace}/{}", self.name),
            client,
        })
    }
}

/// Returns the status, unless it describes an earlier generation of the spec.
pub fn status(controller: &IngressController) -> Option<&IngressControllerStatus> {
    controller
        .status
        .as_ref()
        .filter(|it| it.observed_generation == controller.metadata.generation)
}

pub fn condition(status: &IngressControllerStatus, kind: ConditionType) -> Option<ConditionValue> {
    ConditionValue::recall(kind, &status.conditions)
}

/// Formats the name and the address of a Service as labelled lines.
pub fn service_fields(service: &ReplacedService) -> String {
    let address = service.address.as_ref().map(|it| field("Address", it));
    field("Service", &service.service_name) + &address.unwrap_or_default()
}

impl Target<'_> {
    pub async fn get(&self) -> anyhow::Result<IngressController> {
        let found = within_deadline(self.api.get_opt(&self.flags.name)).await;
        let found =
            found.map_err(|error| anyhow!("cannot read {}: {}", self.title, cause(&error)))?;
        found.with_context(|| format!("there is no {}", self.title))
    }

    /// Returns the IngressController with a status that describes its current spec. Waits up to
    /// `STATUS_TIMEOUT` for the operator to write such a status.
    pub async fn current(&self) -> anyhow::Result<(IngressController, IngressControllerStatus)> {
        let with_status = |it: &IngressController| Some((it.clone(), status(it)?.clone()));
        if let Some(found) = with_status(&self.get().await?) {
            return Ok(found);
        }
        let found = timeout(STATUS_TIMEOUT, self.watch(with_status)).await;
        found.map_err(|_| {
            anyhow!(
                "the operator has not seen the spec of {}; check that it is running",
                self.title
            )
        })?
    }

    /// Sets an annotation on the IngressController. Warns the user if the IngressController is
    /// paused, because the operator then does not act on the annotation.
    pub async fn annotate(
        &self,
        controller: &IngressController,
        key: &str,
        value: &str,
    ) -> anyhow::Result<()> {
        // The UID makes the patch fail if the object was deleted and recreated under the same name.
        let patch = Patch::Merge(
            json!({"metadata": {"uid": controller.metadata.uid, "annotations": {key: value}}}),
        );
        let patched =
            within_deadline(self.api.patch(&self.flags.name, &patch_params(), &patch)).await;
        patched.map_err(|error| anyhow!("cannot annotate {}: {}", self.title, cause(&error)))?;
        if controller.spec.paused {
            output::complain("nothing happens while spec.paused is true");
        }
        Ok(())
    }

    /// With `--wait`, prints the replacement's progress until `outcome_of` returns an outcome.
    /// Without `--wait`, returns `Compliant` (exit code 0) at once. `shown` is the state that the
    /// user has already seen.
    pub async fn follow(
        &self,
        mut shown: Option<ReplacementStatus>,
        mut outcome_of: impl FnMut(&IngressControllerStatus) -> Option<WaitOutcome>,
    ) -> anyhow::Result<ComplianceResult> {
        if !self.flags.wait {
            return Ok(ComplianceResult::Compliant);
        }
        // The channel holds the latest reason why the replacement is waiting.
        let (obstacle, obstacles) = tokio::sync::watch::channel(None);
        let following = self.watch(|controller| {
            // Ignore the status of a paused IngressController. That status describes what the
            // operator would do, but the operator changes nothing.
            if controller.spec.paused {
                obstacle.send_replace(Some("spec.paused is true".to_owned()));
                return None;
            }
            let status = status(controller)?;
            let ended = outcome_of(status);
            if let (None, Some(now)) = (&ended, &status.replacement) {
                let _ = output::print(progress(shown.as_ref(), now));
                shown = Some(now.clone());
            }
            let now = obstacle_of(status);
            obstacle.send_if_modified(|it| std::mem::replace(it, now.clone()) != now);
            ended
        });
        let (result, sentence) = tokio::select! {
            ended = following => ended?,
            never = report_stalls(obstacles) => match never {},
            () = sleep(self.flags.timeout.unwrap_or(Duration::MAX)) => {
                let why = obstacle.borrow().as_ref().map(|it| format!(": {it}"));
                bail!("--timeout has expired, but the operator continues{}", why.unwrap_or_default())
            }
        };
        output::print(timestamped(&sentence))?;
        Ok(result)
    }

    /// Watches the IngressController until `inspect` returns a value. Fails if the object is
    /// deleted, or if the user is not allowed to watch it.
    async fn watch<T>(
        &self,
        mut inspect: impl FnMut(&IngressController) -> Option<T>,
    ) -> anyhow::Result<T> {
        let config = Config::default().fields(&format!("metadata.name={}", self.flags.name));
        let (mut events, mut is_listed) = (pin!(watch::events(self.api.clone(), config)), false);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(controller) | Event::InitApply(controller)) => {
                    is_listed = true;
                    if let Some(found) = inspect(&controller) {
                        return Ok(found);
                    }
                }
                // `Init` and `InitDone` enclose a fresh list. If the object is not in that list, it
                // was deleted while the watch was not running.
                Ok(Event::Init) => is_listed = false,
                Ok(Event::InitDone) if is_listed => {}
                Ok(Event::Delete(_) | Event::InitDone) => break,
                Err(error) if watch::is_forbidden(&error) => {
                    bail!("cannot watch {}: {}", self.title, watch::describe(&error))
                }
                Err(error) => output::complain(&format!(
                    "the watch failed, and is started again: {}",
                    watch::describe(&error)
                )),
            }
        }
        bail!("{} was deleted", self.title)
    }
}

/// Returns what the replacement is waiting for, which is normally the message of `UpToDate`.
/// Returns `None` if that condition is absent, and also during the drain period, because that wait
/// is expected.
fn obstacle_of(status: &IngressControllerStatus) -> Option<String> {
    let mut replacement = status.replacement.iter();
    let is_draining = replacement.any(|it| it.drain_until.is_some());
    let up_to_date = condition(status, ConditionType::UpToDate).filter(|_| !is_draining)?;
    let has_started =
        (status.replacement.iter()).all(|it| it.phase != ReplacementPhase::AwaitingApproval);
    Some(match has_started {
        true => up_to_date.message,
        false => {
            "the operator has not acted on the request yet; check that it is running".to_owned()
        }
    })
}

/// Prints the reason why the replacement is waiting, after that reason has stayed the same for
/// `STALL_THRESHOLD`. The reason is not repeated while it lasts.
async fn report_stalls(mut obstacles: Receiver<Option<String>>) -> Infallible {
    let mut wait_limit = STALL_THRESHOLD;
    loop {
        wait_limit = match timeout(wait_limit, obstacles.changed()).await {
            Ok(_) => STALL_THRESHOLD,
            Err(_) => {
                let why = obstacles.borrow().clone();
                let _ = output::print(why.map(|it| timestamped(&it)).unwrap_or_default());
                Duration::MAX
            }
        };
    }
}
