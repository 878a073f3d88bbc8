//! A document in little memory, so that its maps can be counted before they are built. In a [`Value`],
//! a map takes some 650 bytes, however short its text.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

pub enum Lean {
    Scalar(Value),
    List(Box<[Lean]>),
    Map(Box<[(String, Lean)]>),
}

impl Lean {
    pub fn maps(&self) -> usize {
        match self {
            Self::Scalar(_) => 0,
            Self::List(items) => items.iter().map(Self::maps).sum(),
            Self::Map(entries) => 1 + entries.iter().map(|(_, it)| it.maps()).sum::<usize>(),
        }
    }
}

impl From<Lean> for Value {
    fn from(lean: Lean) -> Self {
        match lean {
            Lean::Scalar(value) => value,
            Lean::List(items) => Self::from_iter(items),
            Lean::Map(entries) => Self::from_iter(entries),
        }
    }
}

impl<'de> Deserialize<'de> for Lean {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LeanVisitor)
    }
}

macro_rules! scalars {
    ($($method:ident($kind:ty)),*) => {
        $(fn $method<E>(self, value: $kind) -> Result<Lean, E> { Ok(Lean::Scalar(value.into())) })*
    };
}

struct LeanVisitor;

impl<'de> Visitor<'de> for LeanVisitor {
    type Value = Lean;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any valid JSON value")
    }

    scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_string(String)
    );

    fn visit_unit<E>(self) -> Result<Lean, E> {
        Ok(Lean::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Lean, E> {
        Ok(Lean::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Lean, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Lean::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Lean, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Lean::Map)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_every_map_and_gives_what_parsing_a_value_gives() {
        for (text, maps) in [
            (
                "[~, null, yes, -1, 18446744073709551615, 1.5, 0x10, '1', \"a\\nb\"]",
                0,
            ),
            ("[99999999999999999999999999, 1e999]", 0),
            ("[.nan]", 0),
            ("{b: {}, a: [], c: }", 2),
            ("{1: a, true: b, 1.50: c}", 1),
            ("[a: b, {c: {d: e}}]", 3),
            ("- ? a\n- ? b", 2),
            (
                "base: &base {a: 1}\ncopy: *base\nmore: {<<: *base, b: 2}",
                4,
            ),
            ("a: !!binary aGk=\nb: !!str 1\nc: |\n  text\n", 1),
            ("a: !own {b: c}", 2),
            ("{a: 1, a: 2}", 1),
            ("{~: 1}", 1),
            ("{[a]: 1}", 1),
        ] {
            let lean = serde_saphyr::from_str::<Lean>(text);
            let direct = serde_saphyr::from_str::<Value>(text);
            if let Ok(lean) = &lean {
                assert_eq!(lean.maps(), maps, "{text}");
            }
            assert_eq!(
                lean.map(Value::from).map_err(|it| it.to_string()),
                direct.map_err(|it| it.to_string()),
                "{text}"
            );
        }
    }
}
