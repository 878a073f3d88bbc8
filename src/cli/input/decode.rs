//! Decodes a parsed YAML or JSON document into a typed Kubernetes object. Errors give the file, the
//! object and the field.

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::files::Source;

/// An object, and where it came from.
pub struct LocatedObject<T> {
    /// The prefix for messages about the object, in the form `FILE: KIND NAMESPACE/NAME`.
    pub origin: String,
    pub source: Arc<Source>,
    pub object: T,
}

/// Removes null fields, because the API server treats them as absent. A null inside one of
/// lbsteward's maps of tags or annotations is a mistake, so it is kept and makes decoding fail.
pub fn drop_nulls(value: &mut Value) {
    const STRING_MAPS: [&str; 3] = ["tags", "defaults", "enforced"];
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            let nested = fields
                .iter_mut()
                .filter(|(name, _)| !STRING_MAPS.contains(&name.as_str()));
            nested.for_each(|(_, field)| drop_nulls(field));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl LocatedObject<Value> {
    /// Decodes one of lbsteward's own kinds, and rejects unknown fields as kubectl would. Ignoring
    /// a misspelt field such as `scope` could make a load balancer public.
    pub(super) fn decode_strictly<T: DeserializeOwned>(
        mut self,
    ) -> anyhow::Result<LocatedObject<T>> {
        if let Some(fields) = self.object.as_object_mut() {
            fields.remove("status");
        }
        self.decode_with(|path| !matches!(path, "apiVersion" | "kind"))
    }

    /// Decodes the object, and ignores unknown fields.
    pub(super) fn decode<T: DeserializeOwned>(self) -> anyhow::Result<LocatedObject<T>> {
        self.decode_with(|_| false)
    }

    fn decode_with<T: DeserializeOwned>(
        self,
        rejects_unknown: fn(&str) -> bool,
    ) -> anyhow::Result<LocatedObject<T>> {
        Ok(LocatedObject {
            object: decode(&self.origin, self.object, rejects_unknown)?,
            origin: self.origin,
            source: self.source,
        })
    }
}

/// Decodes `document`. An unknown field is an error if `rejects_unknown` returns true for its path.
pub fn decode<T: DeserializeOwned>(
    origin: &str,
    document: Value,
    rejects_unknown: fn(&str) -> bool,
) -> anyhow::Result<T> {
    let mut unknown = Vec::new();
    // `serde_ignored` writes `.?` in a path for each `Option` that the path passes through.
    let mut record_unknown =
        |path: serde_ignored::Path| unknown.push(path.to_string().replace(".?", ""));
    let object = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(
        document,
        &mut record_unknown,
    ));
    let object = object.map_err(|error| {
        let cause = error.inner().to_string();
        let is_scalar = ["boolean", "integer", "floating point"]
            .iter()
            .any(|it| cause.starts_with(&format!("invalid type: {it}")));
        // For an enum field such as `minTLS`, serde reports that it expected "string or map".
        let needs_quotes = cause.ends_with("expected a string")
            || (is_scalar && cause.ends_with("expected string or map"));
        let hint = if needs_quotes {
            "; put the value in quotes"
        } else {
            ""
        };
        anyhow!("{origin}: {error}{hint}")
    })?;
    unknown.retain(|path| rejects_unknown(path));
    ensure!(
        unknown.is_empty(),
        "{origin}: unknown field {}",
        unknown.join(", ")
    );
    Ok(object)
}
