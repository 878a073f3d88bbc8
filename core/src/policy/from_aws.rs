//! Translates an AWS Organizations tag policy into the `required` list of a TagPolicy, for
//! `lbsteward import aws-tag-policy`. The input may be a single policy, or an account's effective
//! policy.

use serde_json::Value;

use crate::{
    api::{RequiredTag, schema, validate},
    tags::{TagKey, parse_tag},
};

/// The resource types in an AWS tag policy that include load balancers.
const LOAD_BALANCERS: [&str; 4] = [
    "*",
    "elasticloadbalancing:*",
    "elasticloadbalancing:ALL_SUPPORTED",
    "elasticloadbalancing:loadbalancer",
];

/// The result of translating an AWS tag policy.
#[derive(Debug, Default)]
pub struct ImportedRequirements {
    pub required: Vec<RequiredTag>,
    /// One note for each piece of the AWS policy that could not be translated.
    pub left_out: Vec<String>,
}

/// Translates an AWS tag policy. `document` may also be the output of `describe-policy` or
/// `describe-effective-policy`, which contains the policy as a JSON string.
pub fn import_aws_tag_policy(document: &Value) -> Result<ImportedRequirements, String> {
    let wrapped = ["/EffectivePolicy/PolicyContent", "/Policy/Content"]
        .iter()
        .find_map(|path| document.pointer(path)?.as_str());
    let policy = match wrapped {
        Some(text) => &serde_json::from_str(text)
            .map_err(|error| format!("the policy's content is not JSON: {error}"))?,
        None => document,
    };
    let tags = policy["tags"]
        .as_object()
        .ok_or("the input is not an AWS tag policy: it has no map \"tags\"")?;
    let mut imported = ImportedRequirements::default();
    for (name, entry) in tags {
        let mut left_out = Vec::new();
        if name.starts_with("@@") {
            left_out.push("it only restricts child policies, and is left out".to_owned());
        } else {
            imported.required.extend(
                required_tag(name, entry, &mut left_out)
                    .map_err(|problem| left_out.push(problem))
                    .ok(),
            );
        }
        imported
            .left_out
            .extend(left_out.iter().map(|it| format!("tags.{name}: {it}")));
    }
    validate::at_most("the policy", imported.required.len(), schema::MAX_RULES)?;
    Ok(imported)
}

/// Translates the AWS policy's entry for one tag key. Appends a note to `left_out` for each piece
/// of the entry that cannot be translated. Returns an error if the whole entry must be left out.
fn required_tag(
    name: &str,
    entry: &Value,
    left_out: &mut Vec<String>,
) -> Result<RequiredTag, String> {
    let fields = entry
        .as_object()
        .ok_or("it is not a map, and is left out")?;
    let mut read = |field: &str| strings_in(field, &entry[field], left_out);
    let key = read("tag_key")?.pop().unwrap_or(name.to_lowercase());
    let (allowed, enforced_for, required_for) = (
        read("tag_value")?,
        read("enforced_for")?,
        read("report_required_tag_for")?,
    );
    let known = [
        "tag_key",
        "tag_value",
        "enforced_for",
        "report_required_tag_for",
    ];
    left_out.extend(
        fields
            .keys()
            .filter(|it| !known.contains(&it.as_str()))
            .map(|it| format!("{it} is left out")),
    );
    TagKey::try_from(key.clone()).map_err(|error| format!("{error}; it is left out"))?;
    if !enforced_for.is_empty() {
        left_out.push("enforced_for is left out, as is the check of the key's case; the closest equivalent is onViolation: Block".to_owned());
    }
    let optional = !required_for
        .iter()
        .any(|it| LOAD_BALANCERS.contains(&it.as_str()));
    if optional {
        left_out.push("AWS does not require it on load balancers, so it is optional; remove `optional: true` to require it".to_owned());
    }
    let (wildcards, mut values): (Vec<_>, Vec<_>) =
        allowed.iter().cloned().partition(|it| it.contains('*'));
    values.retain(|value| {
        let parsed = parse_tag(&key, value);
        parsed
            .map_err(|error| left_out.push(format!("the value {value:?} is left out ({error})")))
            .is_ok()
    });
    if values.is_empty() && wildcards.is_empty() && !allowed.is_empty() {
        return Err("no load balancer can have any of its values, so it is left out".to_owned());
    }
    let expression = |value: &String| {
        value
            .split('*')
            .map(regex::escape)
            .collect::<Vec<_>>()
            .join(".*")
    };
    let pattern = wildcards
        .iter()
        .map(expression)
        .reduce(|all, one| format!("{all}|{one}"));
    Ok(RequiredTag {
        key,
        values,
        pattern,
        optional,
    })
}

/// Returns the strings in a field. They may be given directly, or under the inheritance operators
/// `@@assign` and `@@append`. Every operator except `@@assign` adds a note to `left_out`.
fn strings_in(
    field: &str,
    value: &Value,
    left_out: &mut Vec<String>,
) -> Result<Vec<String>, String> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => Ok(vec![text.clone()]),
        Value::Array(items) if items.iter().all(Value::is_string) => Ok(items
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()),
        Value::Object(operators) => {
            let mut all = Vec::new();
            for (operator, operand) in operators {
                if operator == "@@assign" || operator == "@@append" {
                    all.extend(strings_in(field, operand, left_out)?);
                }
                if operator != "@@assign" {
                    left_out.push(format!("{field} has {operator}, which depends on other policies; to get the whole rule, import the effective policy"));
                }
            }
            Ok(all)
        }
        _ => Err(format!(
            "{field} is neither a string nor a list of strings, so the key is left out"
        )),
    }
}
