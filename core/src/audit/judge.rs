//! Holds what a load balancer should be against what it is, or against what is declared of it.

use super::row::{Judgement, Row};
use crate::{
    api::Scope,
    cloud::{Failure, LoadBalancer, Reading},
    condition::{ConditionValue, Reason},
    ledger::Ledger,
    plan::Cluster,
    policy::{Exposed, NamespaceMeta, Rules},
    string_map::{Diff, StringMap, quoted},
    tags::TagKey,
};

/// What a load balancer should look like.
pub struct Expected<'a> {
    pub rules: Rules<'a>,
    pub ledger: Ledger,
    pub declared: StringMap,
    pub scope: Option<Scope>,
    /// What to say if it should be internal, and is not.
    pub why_public: Option<String>,
    /// Only where lbsteward tags every part is a part's gap a violation.
    pub is_managed: bool,
}

impl Expected<'_> {
    /// What goes back to its owner's value is no longer judged.
    fn removing(&self) -> impl Iterator<Item = &TagKey> {
        let found = &self.ledger.existing.found;
        self.ledger.removing.iter().filter(|key| {
            found
                .get(*key)
                .is_none_or(|it| it.on_load_balancer().is_none())
        })
    }
}

impl Row {
    /// There is no `reading` where the cloud cannot be read, or there is no address yet.
    pub(super) fn judge(
        &mut self,
        expected: &Expected,
        mut exposed: Exposed,
        namespace: &NamespaceMeta,
        cluster: &Cluster,
        reading: Option<&Reading>,
    ) {
        expected
            .rules
            .enforced(&expected.ledger)
            .1
            .iter()
            .for_each(|conflict| self.violated(conflict));
        match reading {
            Some(Reading::Found(found)) => {
                self.judge_balancer(expected, found);
                if let Some(failure) = found.unread.first() {
                    self.note(Judgement::Unknown, failure.message.clone());
                }
            }
            Some(Reading::Missing(why)) => self.note(Judgement::Violation, why.clone()),
            Some(Reading::NotOwned(why) | Reading::Failed(Failure { message: why, .. })) => {
                self.note(Judgement::Unknown, why.clone())
            }
            None => {}
        }
        exposed.read = self.scope;
        self.declared_scope = exposed.declared;
        cluster
            .policies
            .judge_exposure(namespace, &exposed)
            .iter()
            .for_each(|it| self.violated(it));
        if reading.is_none() {
            self.judge_unread(expected, cluster);
        }
        let tagging = expected.rules.matching.iter().map(|it| &it.header);
        let covering = tagging.chain(cluster.policies.exposure_in(namespace).map(|it| &it.header));
        self.policies = covering.map(|it| it.id.name.clone()).collect();
    }

    fn judge_balancer(&mut self, expected: &Expected, found: &LoadBalancer) {
        if let Some((itself, others)) = found.resources.split_first() {
            self.judge_tags(expected, &itself.tags);
            self.tags = Some(itself.tags.clone());
            for resource in others.iter().filter(|it| it.tags != itself.tags) {
                let mut part = Self::default();
                part.judge_tags(expected, &resource.tags);
                if expected.is_managed {
                    self.judge_tags(expected, &resource.tags);
                }
                let faulty = part.missing.iter().chain(&part.wrong).chain(&part.drifted);
                let keys =
                    quoted(faulty.filter(|key| resource.tags.get(*key) != itself.tags.get(*key)));
                if !keys.is_empty() {
                    self.note(
                        Judgement::Compliant,
                        format!("{resource} differs in {keys}"),
                    );
                }
            }
        }
        if let Some(why) = found.why_unwritten() {
            self.note(Judgement::Compliant, why.to_owned());
        }
        if found.resources.is_empty() && found.unread.is_empty() {
            self.judge_tags(expected, &expected.declared);
        }
        self.judge_scope(expected, found.summary.scope);
        self.load_balancer = Some(found.summary.id.clone());
        self.balancer_kind.clone_from(&found.summary.kind);
        self.scope = Some(found.summary.scope);
    }

    pub(super) fn judge_scope(&mut self, expected: &Expected, actual: Scope) {
        let Some(wanted) = expected.scope.filter(|&wanted| wanted != actual) else {
            return;
        };
        let mut message = format!("the scope is {actual}, and should be {wanted}");
        self.note(Judgement::Violation, message.clone());
        if let Some(cause) = &expected.why_public
            && actual == Scope::External
        {
            self.note(Judgement::Violation, cause.clone());
            message.clone_from(cause);
        }
        // The operator reports this to the TagPolicies that cover it, and to no other.
        if !expected.rules.matching.is_empty() {
            self.record((&ConditionValue::no(Reason::ScopeMismatch, message)).into());
        }
    }

    /// What is declared can show a violation, but never compliance.
    fn judge_unread(&mut self, expected: &Expected, cluster: &Cluster) {
        self.judge_tags(expected, &expected.declared);
        let nothing_to_verify = expected.rules.matching.is_empty() && expected.declared.is_empty();
        let result = if self.result == Judgement::Compliant && !nothing_to_verify {
            Judgement::Unknown
        } else {
            self.result
        };
        let why = if cluster.platform.profile().has_tag_api() {
            "it has no load balancer yet".to_owned()
        } else {
            format!("tags cannot be read on platform {}", cluster.platform)
        };
        self.note(
            result,
            format!("{why}; judged by what the {} declares", self.kind),
        );
    }

    fn judge_tags(&mut self, expected: &Expected, tags: &StringMap) {
        let (enforced, _) = expected.rules.enforced(&expected.ledger);
        let overridden = expected.rules.overridden(&enforced, tags);
        for violation in expected.rules.unmet(tags).iter().chain(&overridden) {
            match violation.reason {
                Reason::MissingRequiredTag => drop(self.missing.insert(violation.key.clone())),
                Reason::ValueNotAllowed => drop(self.wrong.insert(violation.key.clone())),
                _ => self.violated(violation),
            }
            self.record(violation.into());
        }
        let drift = Diff::between(tags, &expected.declared, expected.removing());
        self.drifted.extend(drift.keys().cloned());
        self.drifted
            .retain(|key| !self.missing.contains(key) && !self.wrong.contains(key));
        if !(self.missing.is_empty() && self.wrong.is_empty() && self.drifted.is_empty()) {
            self.result = self.result.max(Judgement::Violation);
        }
    }
}
