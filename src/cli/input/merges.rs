//! Detects YAML merge keys (`<<`) that different tools interpret differently.
//!
//! In standard YAML, an explicit field overrides a merged one. In kubectl, whichever comes last
//! wins. A document is parsed both ways, and any difference is reported as ambiguous.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// A document with its merge keys resolved in kubectl's way. The parser must be configured to treat
/// `<<` as an ordinary key.
pub struct MergedInOrder(Value);

impl MergedInOrder {
    /// Returns a message about the first field that differs from `standard`, which is the same
    /// document parsed as standard YAML.
    pub fn disagreement_with(&self, standard: &Value) -> Option<String> {
        let differences = json_patch::diff(standard, &self.0);
        let path = differences.first()?.path().as_str();
        Some(format!(
            "{} is ambiguous: it is set both before and by a merge key (<<), and kubectl and other \
             tools pick different values; put the merge key first",
            path.trim_start_matches('/').replace('/', ".")
        ))
    }
}

impl<'de> Deserialize<'de> for MergedInOrder {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(MergedInOrderVisitor).map(Self)
    }
}

/// The serde visitor that builds a `MergedInOrder`.
struct MergedInOrderVisitor;

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {
        $(fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        })*
    };
}

impl<'de> Visitor<'de> for MergedInOrderVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(MergedInOrder(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some((key, MergedInOrder(value))) = access.next_entry::<String, _>()? {
            match value {
                Value::Object(merged) if key == "<<" => fields.extend(merged),
                // If one merge key lists several maps, the first map wins.
                Value::Array(maps) if key == "<<" => {
                    let maps = maps.iter().rev().filter_map(Value::as_object);
                    fields.extend(maps.flat_map(Clone::clone));
                }
                Value::Null if key == "<<" => {}
                value => drop(fields.insert(key, value)),
            }
        }
        Ok(fields.into())
    }
}
