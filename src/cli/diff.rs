//! `lbsteward diff` previews the effect of applying policies or IngressControllers. It takes a
//! snapshot of the cluster, applies the input to a copy, and prints what the operator would then
//! write to Kubernetes and to the cloud.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use kube::{ResourceExt, api::ListParams};
use lbsteward_core::{
    api::{FrontendKind, IngressController, Mode},
    audit::{AppliedObjects, ComplianceResult, Difference, Field, Preview},
    subject::ObjectTitle,
};
use serde_json::Value;

use super::{
    input::Input,
    live::{LiveCluster, LiveFlags},
    options::{FilesFlag, OutputFlag},
    output::{self, TextOrJson, cell, counted},
};
use crate::kube::{
    client::{cause, scoped, within_deadline},
    watch::LAST_APPLIED,
};

/// Show what applying policies or IngressControllers would change, in the cluster and in the cloud
///
/// This command computes the changes in the same way as the operator, but writes nothing. The
/// changes go to stdout. On stderr it reports new violations, newly opened ports and sources, the
/// policy exceptions that apply, and results that would become unknown.
///
/// Exits 0 if nothing would change, 1 if there are changes or new violations, and 2 if the effect
/// could not be determined.
#[derive(clap::Args)]
pub struct Diff {
    #[command(flatten)]
    files: FilesFlag,

    #[command(flatten)]
    format: OutputFlag,

    #[command(flatten)]
    live: LiveFlags,
}

impl Diff {
    pub async fn execute(self) -> anyhow::Result<ComplianceResult> {
        let input = Input::read_whole(&self.files.filename)?;
        ensure!(
            input.has_policy() || !input.controllers.is_empty(),
            "the input has no TagPolicy, ExposurePolicy or IngressController of lbsteward.io/v1"
        );
        let mut live = self.live.read(&input).await?;
        let new_and_old_policies = [&live.with_input, &*live.snapshot.cluster.policies];
        if new_and_old_policies
            .iter()
            .any(|it| it.cover(FrontendKind::Ingress) || it.cover(FrontendKind::Gateway))
        {
            live.add_catalog().await?;
        }
        let mut controllers = input.controllers_in(
            self.live
                .namespace()
                .unwrap_or(live.client.default_namespace()),
        );
        let policies = input.compile_policies();
        let applied = AppliedObjects {
            policies: policies.headers().map(|it| it.id.clone()).collect(),
            controllers: controllers
                .iter()
                .map(|it| ObjectTitle::of(None, &it.metadata))
                .collect(),
        };
        for object in &applied.controllers {
            ensure!(
                self.live
                    .namespace()
                    .is_none_or(|it| it == object.namespace),
                "{object} is not in the namespace given with -n"
            );
        }
        for controller in &mut controllers {
            keep_others_labels(&live, controller).await?;
        }
        let mut after = live.snapshot.clone();
        after.cluster.policies = Arc::new(live.with_input.clone());
        after.apply(controllers);
        let mut readings = live.read_cloud(&after).await?;
        after.respell(&mut readings);
        let Preview {
            changes,
            notes,
            is_incomplete,
        } = after.preview(&live.snapshot, &applied, &readings);
        output::print(match self.format.output {
            TextOrJson::Text => table(&changes),
            TextOrJson::Json => output::json(&changes)?,
        })?;
        notes.iter().for_each(|(_, note)| output::complain(note));
        for policy in input
            .policies
            .iter()
            .filter(|it| it.object.spec.mode == Mode::Audit)
        {
            output::complain(&format!(
                "{}: in mode Audit it changes nothing; diff it in mode Enforce to see what it would change",
                policy.origin
            ));
        }
        let broken = live.broken_policies();
        broken.iter().for_each(|it| output::complain(it));
        // Exit as unknown if the list of changes may be incomplete, so that nobody relies on that
        // list to apply the input.
        if !broken.is_empty() || is_incomplete {
            return Ok(ComplianceResult::Unknown);
        }
        let results = notes.iter().map(|(result, _)| *result);
        // `Violation` is returned only for its exit code, 1, which here means that something would
        // change.
        let differs = (!changes.is_empty()).then_some(ComplianceResult::Violation);
        Ok(results.chain(differs).max().unwrap_or_default())
    }
}

fn table(changes: &[Difference]) -> String {
    if changes.is_empty() {
        return "nothing would change\n".to_owned();
    }
    let mut table = output::table(&[
        "NAMESPACE",
        "OBJECT",
        "FIELD",
        "KEY",
        "FROM",
        "TO",
        "SOURCE",
    ]);
    // Values are quoted, so that an empty value can be distinguished from an absent one.
    let value = |it: &Option<String>| it.as_ref().map(|it| format!("{it:?}")).unwrap_or_default();
    for it in changes {
        let object = format!("{}/{}", it.object.kind, it.object.name);
        let cells = [
            it.object.namespace.clone(),
            object,
            it.field.to_string(),
            it.key.clone(),
            value(&it.from),
            value(&it.to),
            it.source.clone().unwrap_or_default(),
        ];
        table.add_row(cells.map(cell));
    }
    let lost = changes
        .iter()
        .filter(|it| it.field == Field::Tag && it.from.is_some());
    let (removed, overwritten): (Vec<_>, Vec<_>) = lost.partition(|it| it.to.is_none());
    format!(
        "{}\n\n{}{} removed; {} overwritten; {} in all\n",
        table.trim_fmt(),
        annotation_counts(changes),
        counted(removed.len(), "tag", "tags"),
        counted(overwritten.len(), "tag", "tags"),
        counted(changes.len(), "change", "changes"),
    )
}

/// Returns the summary line that counts annotation changes, or an empty string if there are none.
fn annotation_counts(changes: &[Difference]) -> String {
    let all = Vec::from_iter(changes.iter().filter(|it| it.field == Field::Annotation));
    if all.is_empty() {
        return String::new();
    }
    let added = all.iter().filter(|it| it.from.is_none()).count();
    let removed = all.iter().filter(|it| it.to.is_none()).count();
    format!(
        "{} added; {} overwritten; {removed} removed\n",
        counted(added, "annotation", "annotations"),
        all.len().saturating_sub(added + removed),
    )
}

/// Copies to `controller` the labels of the live IngressController that `kubectl apply` would keep.
///
/// Applying a file removes the labels that the file no longer has, but keeps those that another
/// tool added. A label counts as another tool's if its field manager has set nothing in the spec.
async fn keep_others_labels(
    live: &LiveCluster<'_>,
    controller: &mut IngressController,
) -> anyhow::Result<()> {
    let (namespace, name) = (controller.namespace(), controller.name_any());
    let stored = live.snapshot.controller(&controller.metadata);
    // If the file has every label of the live object, there is nothing to copy.
    let mut keys = stored.iter().flat_map(|it| it.labels().keys());
    if keys.all(|key| controller.labels().contains_key(key)) {
        return Ok(());
    }
    // Read the object again for its managed fields. Use a list call, because the role for auditors
    // may list IngressControllers but not get them.
    let api = scoped::<IngressController>(&live.client, namespace.as_deref());
    let only = ListParams::default().fields(&format!("metadata.name={name}"));
    let stored = within_deadline(api.list_metadata(&only))
        .await
        .map_err(|error| anyhow!("cannot list ingresscontrollers: {}", cause(&error)))?;
    for object in stored {
        // kubectl deletes all labels if the last applied file had a `labels` map and the new file
        // has none.
        let last_file = object.annotations().get(LAST_APPLIED);
        let last_file: Option<Value> = last_file.and_then(|it| serde_json::from_str(it).ok());
        if controller.metadata.labels.is_none()
            && last_file.is_some_and(|it| it["metadata"]["labels"].is_object())
        {
            continue;
        }
        let managers = object
            .managed_fields()
            .iter()
            .filter_map(|it| it.fields_v1.as_ref());
        let others: Vec<_> = managers.filter(|it| it.0["f:spec"].is_null()).collect();
        for (key, value) in object.labels() {
            let field = format!("f:{key}");
            if others
                .iter()
                .any(|it| it.0["f:metadata"]["f:labels"][&field].is_object())
            {
                controller
                    .labels_mut()
                    .entry(key.clone())
                    .or_insert_with(|| value.clone());
            }
        }
    }
    Ok(())
}
