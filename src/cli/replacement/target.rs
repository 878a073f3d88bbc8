//! The IngressController that a command is about: reading it, annotating it, and following its replacement.

use std::{pin::pin, time::Duration};

use anyhow::{Context, anyhow, bail};
use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::{
    Api, Client,
    api::Patch,
    runtime::watcher::{Config, Event},
};
use lbsteward_core::{
    api::{
        Gate, IngressController, IngressControllerStatus, ReplacedService, ReplacementPhase,
        ReplacementStatus,
    },
    audit::Judgement,
    condition::{ConditionType, ConditionValue},
};
use serde_json::json;

use crate::{
    cli::{
        options::{self, NamespaceFlag},
        output::{self, wrapped},
    },
    kube::{
        client::{self, KubeFlags, cause, within_deadline},
        watch,
        writer::patch_params,
    },
};

/// For the operator to report on an edit that was made a moment ago.
const STATUS_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct TargetFlags {
    /// The IngressController
    #[arg(value_parser = name)]
    name: String,

    /// Show the phases and gates as they pass, until it is done
    #[arg(long, env = "LBSTEWARD_WAIT")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    wait: bool,

    /// With --wait: stop looking after this long, and exit 2; the operator goes on
    #[arg(long, env = "LBSTEWARD_TIMEOUT", value_name = "DURATION", value_parser = options::interval)]
    timeout: Option<Duration>,

    #[command(flatten)]
    namespace: NamespaceFlag,

    #[command(flatten)]
    kube: KubeFlags,
}

/// Also as `explain` takes it, and as kubectl prints it.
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

pub struct Target<'a> {
    flags: &'a TargetFlags,
    pub client: Client,
    api: Api<IngressController>,
    /// Such as `IngressController edge/router`.
    pub title: String,
}

/// How a wait ends, in a sentence.
pub type Ending = (Judgement, String);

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

pub fn status(controller: &IngressController) -> Option<&IngressControllerStatus> {
    controller
        .status
        .as_ref()
        .filter(|it| it.observed_generation == controller.metadata.generation)
}

pub fn condition(status: &IngressControllerStatus, kind: ConditionType) -> Option<ConditionValue> {
    ConditionValue::recall(kind, &status.conditions)
}

pub fn described(service: &ReplacedService) -> String {
    let address = service.address.as_ref().map(|it| format!(" at {it}"));
    format!(
        "Service {}{}",
        service.service_name,
        address.unwrap_or_default()
    )
}

impl Target<'_> {
    pub async fn get(&self) -> anyhow::Result<IngressController> {
        let found = within_deadline(self.api.get_opt(&self.flags.name)).await;
        let found =
            found.map_err(|error| anyhow!("cannot read {}: {}", self.title, cause(&error)))?;
        found.with_context(|| format!("there is no {}", self.title))
    }

    /// With a status that is about its present spec.
    pub async fn current(&self) -> anyhow::Result<(IngressController, IngressControllerStatus)> {
        let with_status = |it: &IngressController| Some((it.clone(), status(it)?.clone()));
        if let Some(found) = with_status(&self.get().await?) {
            return Ok(found);
        }
        let found = tokio::time::timeout(STATUS_PATIENCE, self.watch(with_status)).await;
        found.map_err(|_| {
            anyhow!(
                "the operator has not seen the spec of {}; check that it runs",
                self.title
            )
        })?
    }

    pub async fn annotate(
        &self,
        controller: &IngressController,
        key: &str,
        value: &str,
    ) -> anyhow::Result<()> {
        // The UID keeps the annotation off a namesake.
        let patch = Patch::Merge(
            json!({"metadata": {"uid": controller.metadata.uid, "annotations": {key: value}}}),
        );
        let patched =
            within_deadline(self.api.patch(&self.flags.name, &patch_params(), &patch)).await;
        patched
            .map(drop)
            .map_err(|error| anyhow!("cannot annotate {}: {}", self.title, cause(&error)))
    }

    /// With `--wait`, prints the progress until `ending` gives one.
    pub async fn follow(
        &self,
        mut ending: impl FnMut(&IngressControllerStatus) -> Option<Ending>,
    ) -> anyhow::Result<Judgement> {
        if !self.flags.wait {
            return Ok(Judgement::Compliant);
        }
        let mut shown: Option<ReplacementStatus> = None;
        let following = self.watch(|controller| {
            let status = status(controller)?;
            let ended = ending(status);
            if let (None, Some(now)) = (&ended, &status.replacement) {
                let _ = output::print(progress(shown.as_ref(), now));
                shown = Some(now.clone());
            }
            ended
        });
        let ended =
            tokio::time::timeout(self.flags.timeout.unwrap_or(Duration::MAX), following).await;
        let (result, sentence) = ended.map_err(|_| anyhow!("--timeout is over, and the operator goes on; lbsteward explain lbic/{} says what it waits for", self.flags.name))??;
        output::print(stamped(&sentence))?;
        Ok(result)
    }

    async fn watch<T>(
        &self,
        mut look: impl FnMut(&IngressController) -> Option<T>,
    ) -> anyhow::Result<T> {
        let config = Config::default().fields(&format!("metadata.name={}", self.flags.name));
        let (mut events, mut is_listed) = (pin!(watch::events(self.api.clone(), config)), false);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(controller) | Event::InitApply(controller)) => {
                    is_listed = true;
                    if let Some(found) = look(&controller) {
                        return Ok(found);
                    }
                }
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

fn stamped(text: &str) -> String {
    wrapped(&format!("{}  ", Timestamp::now().strftime("%T")), text)
}

/// The lines for what has happened since `before`.
fn progress(before: Option<&ReplacementStatus>, now: &ReplacementStatus) -> String {
    let list = |gates: Vec<&Gate>| {
        gates
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let were_shut = before.map_or(&[][..], |it| &it.waiting_for);
    let passed = list(
        were_shut
            .iter()
            .filter(|it| !now.waiting_for.contains(it))
            .collect(),
    );
    let mut lines = Vec::from_iter((!passed.is_empty()).then(|| format!("  passed {passed}")));
    let (from, to) = (
        &now.from.service_name,
        now.to.as_ref().map(|it| &it.service_name),
    );
    if before.is_none_or(|it| (it.phase, &it.from.service_name) != (now.phase, from)) {
        lines.extend(match (now.phase, to, &now.drain_until) {
            (ReplacementPhase::AwaitingApproval, ..) => None,
            (ReplacementPhase::Building, Some(to), _) => Some(format!("Building: Service {to}")),
            (ReplacementPhase::Switching, Some(to), _) => {
                Some(format!("Switching: from Service {from} to {to}"))
            }
            (ReplacementPhase::Draining, _, Some(until)) => Some(format!(
                "Draining: Service {from}, until {}",
                until.0.strftime("%T UTC")
            )),
            (ReplacementPhase::Building, None, _) => Some("Building".to_owned()),
            (phase, ..) => Some(format!("{phase}: Service {from}")),
        });
    }
    if now.waiting_for.iter().any(|it| !were_shut.contains(it)) {
        lines.push(format!(
            "  waiting for {}",
            list(now.waiting_for.iter().collect())
        ));
    }
    lines.iter().map(|it| stamped(it)).collect()
}
