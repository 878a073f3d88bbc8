//! Formats the summary, tag and annotation sections of `lbsteward explain` for an 80-column
//! terminal.

use lbsteward_core::audit::{Explanation, TagLine, TagSyncEffect};

use crate::cli::output::{self, cell, field, wrapped};

/// Formats the opening lines: the Service, the load balancer, its address and its scope.
pub fn summary(explanation: &Explanation) -> String {
    let Some(row) = &explanation.row else {
        return field("Service", "none");
    };
    let scope = match (row.scope, row.declared_scope) {
        (Some(inferred), _) if row.load_balancer.is_none() => {
            format!("{inferred}, inferred from its address")
        }
        (Some(read), Some(declared)) if read != declared => {
            format!("{read}, as read from the cloud; the object asks for {declared}")
        }
        (Some(read), _) => format!("{read}, as read from the cloud"),
        (None, Some(declared)) => format!("{declared}, as declared; not read from the cloud"),
        (None, None) => "not known".to_owned(),
    };
    let controller = row.ingress_controller.as_ref();
    let id = row.load_balancer.as_deref().map(without_arns);
    [
        ("Service", row.service.clone()),
        (
            "Managed by",
            controller.map(|it| format!("IngressController {it}")),
        ),
        ("Load balancer", id),
        ("Type", row.balancer_kind.clone()),
        (
            "Address",
            row.address.clone().or(Some("none yet".to_owned())),
        ),
        ("Scope", Some(scope)),
    ]
    .iter()
    .filter_map(|(label, value)| Some(field(label, value.as_ref()?)))
    .collect()
}

/// Shortens each Elastic Load Balancing ARN in `text` to what follows its first `/`. A whole ARN is
/// wider than the terminal, and its end is enough to identify the resource.
pub fn without_arns(text: &str) -> String {
    let words = text.split(' ').map(|word| match word.split_once('/') {
        Some((_, name)) if word.starts_with("arn:") && word.contains(":elasticloadbalancing:") => {
            name
        }
        _ => word,
    });
    words.collect::<Vec<_>>().join(" ")
}

/// Formats an absent value as `-` and an empty value as `""`, so that the two can be distinguished.
fn shown(value: &Option<String>) -> String {
    match value.as_deref() {
        Some("") => "\"\"".to_owned(),
        value => value.unwrap_or("-").to_owned(),
    }
}

/// Formats the annotations that policies set. They are shown as a list, because the keys are too
/// long for a table. A value is "held back" if lbsteward declines to apply it. The "What to do
/// next" section then gives the reason.
pub fn annotations(explanation: &Explanation) -> String {
    if explanation.annotations.is_empty() {
        return String::new();
    }
    let mut text = "\nAnnotations from policies\n".to_owned();
    for it in &explanation.annotations {
        let held = if it.is_held_back { ", held back" } else { "" };
        text += &wrapped("  ", &it.key);
        text += &wrapped("    wanted:        ", &shown(&it.wanted));
        text += &wrapped("    on the object: ", &shown(&it.present));
        text += &wrapped("    source:        ", &format!("{}{held}", it.source));
    }
    text
}

/// Formats the desired tags with their values in the cloud, followed by the load balancer's other
/// tags.
pub fn tags(explanation: &Explanation) -> String {
    let (row, tags) = (&explanation.row, &explanation.tags);
    let Some(row) = row else {
        return String::new();
    };
    // A tag without a source is not wanted by the object or a policy, so it gets no table row.
    let cells = |tag: &TagLine| {
        let real = row
            .tags
            .as_ref()
            .map_or("not read".to_owned(), |_| shown(&tag.real));
        Some([
            tag.key.clone(),
            shown(&tag.wanted),
            real,
            tag.source.clone()?,
        ])
    };
    let rows: Vec<[String; 4]> = tags.iter().filter_map(cells).collect();
    let mut table = output::table(&["TAG", "WANTED", "IN THE CLOUD", "SOURCE"]);
    table.add_rows(rows.iter().map(|it| it.clone().map(cell)));
    let mut text = format!("\n{}\n", table.trim_fmt());
    if rows.is_empty() {
        text = "\nTags\n  None are wanted.\n".to_owned();
    } else if !output::fits(&text) {
        // The table is too wide, so use a list. A key or value that is wrapped inside a column
        // could not be copied or searched for.
        text = "\nTags\n".to_owned();
        for [key, wanted, real, source] in &rows {
            text += &wrapped("  ", key);
            text += &wrapped("    wanted:       ", wanted);
            text += &wrapped("    in the cloud: ", real);
            text += &wrapped("    source:       ", source);
        }
    }
    // Appends a list of the tags that have this `sync_effect`, unless there are none.
    let mut list = |heading: String, sync_effect: Option<TagSyncEffect>| {
        // A tag that has a source is already in the table. It is listed again here only if the load
        // balancer's controller may remove it.
        let is_at_risk = matches!(
            sync_effect,
            Some(TagSyncEffect::Stripped | TagSyncEffect::Uncertain)
        );
        let others: String = tags
            .iter()
            .filter(|it| it.sync_effect == sync_effect && (it.source.is_none() || is_at_risk))
            .map(|it| wrapped("  ", &format!("{}={}", it.key, shown(&it.real))))
            .collect();
        if !others.is_empty() {
            text += &format!("\n{}{others}", wrapped("", &heading));
        }
    };
    list("Other tags, which lbsteward leaves alone".to_owned(), None);
    if let Some(tag_controller) = &explanation.tag_controller {
        let (name, defaults_setting) = (tag_controller.name, tag_controller.defaults_setting);
        list(format!("Tags that {name} sets"), Some(TagSyncEffect::Kept));
        list(
            format!(
                "Tags that {name} removes at its next sync, unless its {defaults_setting} or its other settings set them"
            ),
            Some(TagSyncEffect::Uncertain),
        );
        list(
            format!("Tags set by hand, which {name} removes at its next sync"),
            Some(TagSyncEffect::Stripped),
        );
    }
    text
}
