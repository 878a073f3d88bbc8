//! Reads and writes a single value that a TagPolicy sets in an object's annotations. The place for
//! that value is an [`AnnotationSlot`]. A slot is either a whole annotation, or one attribute in an
//! AWS annotation that is a list of `name=value` attributes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{api::FrontendKind, string_map::StringMap};

/// A whole annotation, or one attribute in an annotation that is a list of attributes. It is stored
/// as `KEY` or as `KEY#ATTRIBUTE`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AnnotationSlot(String);

/// Whether the annotation can have an effect on an object of this kind. Any key applies to Services
/// and Ingresses, unless its name shows that it is meant for the other kind. No annotation affects
/// a Gateway's load balancer.
pub fn applies_to(key: &str, kind: FrontendKind) -> bool {
    let prefix = key.split('/').next().unwrap_or_default();
    let is_for_ingresses = prefix.ends_with("ingress.kubernetes.io") || key.contains("/ingress.");
    let is_for_services = prefix.starts_with("service.") || key.contains("/load-balancer-type");
    match kind {
        FrontendKind::Service => !is_for_ingresses,
        FrontendKind::Ingress => !is_for_services,
        FrontendKind::Gateway => false,
    }
}

fn is_attribute_list(key: &str) -> bool {
    let is_of_aws =
        key.contains("/aws-load-balancer-") || key.starts_with("alb.ingress.kubernetes.io/");
    is_of_aws && (key.ends_with("-attributes") || key.contains("listener-attributes."))
}

fn split_attribute(item: &str) -> Option<(&str, &str)> {
    let (name, value) = item.split_once('=')?;
    Some((name.trim(), value.trim())).filter(|(name, _)| !name.is_empty())
}

impl AnnotationSlot {
    /// Splits an annotation into slots with their values. A list of attributes gives one slot for
    /// each attribute, and any other annotation gives a single slot.
    pub fn parse(key: &str, value: &str) -> Result<Vec<(Self, String)>, String> {
        if !is_attribute_list(key) {
            return Ok(vec![(Self(key.to_owned()), value.to_owned())]);
        }
        let attribute = |item: &str| match split_attribute(item).filter(|_| !item.contains('\\')) {
            Some((name, value)) => Ok((Self(format!("{key}#{name}")), value.to_owned())),
            None => Err(format!(
                "{item:?} is not an attribute; write name=value pairs, separated by commas and with no backslash"
            )),
        };
        value
            .split(',')
            .filter(|it| !it.trim().is_empty())
            .map(attribute)
            .collect()
    }

    pub fn annotation(&self) -> &str {
        self.0.split('#').next().unwrap_or_default()
    }

    pub fn attribute(&self) -> Option<&str> {
        Some(self.0.split_once('#')?.1)
    }

    /// Returns the slot's value in `annotations`. If an attribute appears twice, this returns the
    /// last value, which is the one that AWS's controllers use.
    pub fn read<'a>(&self, annotations: &'a StringMap) -> Option<&'a str> {
        let text = annotations.get(self.annotation())?;
        let Some(name) = self.attribute() else {
            return Some(text);
        };
        let mut attributes = text.split(',').filter_map(split_attribute);
        attributes.rfind(|it| it.0 == name).map(|it| it.1)
    }

    /// Sets the slot's value, or removes it if `value` is `None`. The other attributes in a list
    /// keep their order and their formatting.
    pub fn write(&self, annotations: &mut StringMap, value: Option<&str>) {
        let key = self.annotation();
        let text = match self.attribute() {
            None => value.map(str::to_owned),
            Some(name) => with_attribute(annotations.get(key), name, value),
        };
        match text {
            Some(text) => annotations.insert(key.to_owned(), text),
            None => annotations.remove(key),
        };
    }
}

/// Returns `list` with the attribute `name` set to `value`, or removed if `value` is `None`.
/// Returns `None` if no attribute is left.
fn with_attribute(list: Option<&String>, name: &str, value: Option<&str>) -> Option<String> {
    let has_name = |item: &str| split_attribute(item).is_some_and(|it| it.0 == name);
    let mut items = Vec::from_iter(list.iter().flat_map(|it| it.split(',')).map(str::to_owned));
    match (value, items.iter_mut().rfind(|it| has_name(it))) {
        (None, _) => items.retain(|it| !has_name(it)),
        (Some(value), None) => items.push(format!("{name}={value}")),
        (Some(value), Some(item)) => {
            *item = format!("{}={value}", item.split('=').next().unwrap_or(name))
        }
    }
    (!items.is_empty()).then(|| items.join(","))
}

impl AsRef<str> for AnnotationSlot {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for AnnotationSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = self.attribute() {
            write!(f, "attribute {name} of ")?;
        }
        write!(f, "annotation {}", self.annotation())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = "alb.ingress.kubernetes.io/load-balancer-attributes";

    #[test]
    fn an_attribute_is_merged_into_its_list_and_undoing_that_restores_the_list() {
        let (slot, _) = AnnotationSlot::parse(LIST, "logs=on").unwrap().remove(0);
        for (before, after) in [
            (None, "logs=on"),
            (Some("b=2, a=1"), "b=2, a=1,logs=on"),
            (Some("a=1,\n logs=off,b=2"), "a=1,\n logs=on,b=2"),
            (Some("logs=1,logs=2"), "logs=1,logs=on"),
        ] {
            let original = StringMap::from_iter(before.map(|it| (LIST.to_owned(), it.to_owned())));
            let mut annotations = original.clone();
            slot.write(&mut annotations, Some("on"));
            assert_eq!(
                (annotations[LIST].as_str(), slot.read(&annotations)),
                (after, Some("on"))
            );
            slot.write(&mut annotations, slot.read(&original));
            assert_eq!(annotations, original);
        }
    }
}
