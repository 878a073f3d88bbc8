//! Property tests, with a fixed seed, for merging tags from several sources, for the format of the
//! tags annotation, and for [`Diff`].

use proptest::{
    collection::{btree_map, btree_set, vec},
    prelude::*,
    sample::select,
    test_runner::RngSeed,
};

use super::{
    annotation,
    resolve::{Source, merge},
    tag::{Tags, parse_tags},
};
use crate::string_map::{Diff, StringMap};

/// A small alphabet, so that generated maps share keys.
const KEY: &str = "[a-d部]([ :/][xé])?";
const VALUE: &str = "([0-2ü]([ =@][a-b=])?)?";

fn pairs() -> impl Strategy<Value = StringMap> {
    btree_map(KEY, VALUE, 0..8)
}

fn layers() -> impl Strategy<Value = Vec<(Source, Tags)>> {
    let source = select(vec![
        Source::Infrastructure,
        Source::Annotation,
        Source::Spec,
        Source::Defaults("a".into()),
        Source::Enforced("a".into()),
        Source::NamespaceLabels("b".into()),
    ]);
    vec((source, pairs().prop_map(|p| parse_tags(p).unwrap())), 0..6)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_merge_takes_every_key_from_its_strongest_source(layers in layers()) {
        let merged = merge(layers.clone());
        for (source, tags) in &layers {
            for key in tags.keys() {
                prop_assert!(merged[key].source.rank() >= source.rank());
            }
        }
        for (key, tag) in &merged {
            let declared = layers.iter().rev().find_map(|(source, tags)| {
                tags.get(key).filter(|_| *source == tag.source)
            });
            prop_assert_eq!(declared, Some(&tag.value));
        }
    }

    #[test]
    fn the_annotation_round_trips(tags in pairs()) {
        prop_assert_eq!(annotation::parse(&annotation::format(&tags)), tags);
    }

    #[test]
    fn any_text_is_stable_once_normalised(text in "[a-b=, \n]{0,16}") {
        let parsed = annotation::parse(&text);
        prop_assert_eq!(annotation::parse(&annotation::format(&parsed)), parsed);
    }

    #[test]
    fn the_diff_never_touches_a_key_outside_the_ledger(
        actual in pairs(), wanted in pairs(), ledger in btree_set(KEY, 0..6),
    ) {
        let mut after = actual.clone();
        Diff::between(&actual, &wanted, &ledger).apply(&mut after);
        for key in actual.keys().chain(wanted.keys()).chain(after.keys()) {
            let foreign = actual.get(key).filter(|_| !ledger.contains(key));
            prop_assert_eq!(after.get(key), wanted.get(key).or(foreign));
        }
    }

    #[test]
    fn applying_the_diff_twice_changes_nothing(
        mut actual in pairs(), wanted in pairs(), ledger in btree_set(KEY, 0..6),
    ) {
        Diff::between(&actual, &wanted, &ledger).apply(&mut actual);
        prop_assert_eq!(Diff::between(&actual, &wanted, &ledger), Diff::default());
    }
}
