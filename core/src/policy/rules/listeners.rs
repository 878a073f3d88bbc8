//! Checks a load balancer's listeners against an ExposurePolicy's `external` and `internal` rules.
//! These rules limit ports, source addresses and TLS versions, and can require settings such as
//! access logs. The load balancer's scope (Internal or External) decides which set of rules
//! applies.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    access::{Access, Encryption, Listener, Ranges, Source, abbreviated_list},
    api::{ListenerBasis, Scope, TlsVersion},
    condition::Reason,
    exposure::Evidence,
    policy::{
        exposure::{CompiledException, CompiledExposurePolicy, ScopeRules},
        finding::{Finding, Outcome},
        limits::Limits,
        selection::Selection,
    },
    subject::{Identity, ScopeFacts, ScopeReading, Subject},
};

pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let of_policy = |policy| {
        subject
            .scopes
            .iter()
            .flat_map(move |it| check_policy(policy, selection.identity, it))
    };
    selection
        .exposure
        .iter()
        .copied()
        .flat_map(of_policy)
        .collect()
}

/// Checks one load balancer against one policy.
fn check_policy(
    policy: &CompiledExposurePolicy,
    identity: &Identity,
    facts: &ScopeFacts,
) -> Vec<Finding> {
    let exceptions = policy.exceptions_for(identity, facts);
    let has_no_rule = [&policy.external, &policy.internal] == [&ScopeRules::default(); 2];
    if has_no_rule && exceptions.iter().all(|it| it.limits.allow_everything()) {
        return Vec::new();
    }
    let access = facts.access.current();
    let findings_for_scope = |scope| {
        let rules = if scope == Scope::External {
            &policy.external
        } else {
            &policy.internal
        };
        let allowances = allowances(policy, scope, rules, &exceptions);
        ListenerCheck {
            policy,
            facts,
            access: &access,
            rules,
            allowances,
        }
        .findings()
    };
    let is_unread = matches!(facts.read, ScopeReading::Unread(_));
    match facts.best_scope().0 {
        Some(Scope::Internal) if !is_unread => findings_for_scope(Scope::Internal),
        Some(Scope::External) => findings_for_scope(Scope::External),
        // A load balancer that is not clearly internal counts as public. The check of
        // `allowedScopes` follows the same rule.
        None if !is_unread && facts.doubt.is_none() => findings_for_scope(Scope::External),
        // The scope is unknown, so a violation is certain only if the load balancer breaks the
        // rules of both scopes.
        _ => {
            let [internal, external] = [Scope::Internal, Scope::External].map(findings_for_scope);
            let mut all = internal.iter().chain(&external);
            match all.find(|it| it.outcome != Outcome::Exempt) {
                _ if internal.iter().any(Finding::fails) && external.iter().any(Finding::fails) => {
                    internal
                }
                // At least one scope gives a violation or an unknown result.
                Some(_) => {
                    let message = format!(
                        "the scope of {} is not known, so it is not known which rules apply to its listeners",
                        facts.title
                    );
                    vec![policy.header.unknown(Reason::Pending, message)]
                }
                None => internal,
            }
        }
    }
}

/// The ports and source ranges that the policy itself, or one of its exceptions, allows.
struct Allowance<'a> {
    limits: Limits,
    exception: Option<&'a CompiledException>,
}

/// Returns the ports and source ranges that are allowed for a load balancer of this scope. An
/// exception's ports and ranges normally replace those of the policy. If the load balancer is
/// internal and the policy allows that scope, exceptions only add to what the policy allows.
fn allowances<'a>(
    policy: &CompiledExposurePolicy,
    scope: Scope,
    rules: &ScopeRules,
    exceptions: &[&'a CompiledException],
) -> Vec<Allowance<'a>> {
    let policy_limits_apply =
        exceptions.is_empty() || (scope == Scope::Internal && policy.allowed.contains(&scope));
    let own = policy_limits_apply.then(|| Allowance {
        limits: rules.limits.clone(),
        exception: None,
    });
    let granted = exceptions.iter().map(|&it| Allowance {
        limits: it.limits.or(&rules.limits),
        exception: Some(it),
    });
    own.into_iter().chain(granted).collect()
}

/// A check of one load balancer against the rules for one scope.
struct ListenerCheck<'a> {
    policy: &'a CompiledExposurePolicy,
    facts: &'a ScopeFacts,
    access: &'a Access,
    rules: &'a ScopeRules,
    allowances: Vec<Allowance<'a>>,
}

/// The result of checking one listener against one rule.
enum Verdict {
    Holds,
    /// The text completes a sentence about the load balancer, such as "serves plain HTTP".
    Fails(String),
    /// The text says why the listener could not be checked.
    Unknown(String),
}

impl ListenerCheck<'_> {
    fn findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        let ports = BTreeSet::from_iter(
            self.allowances
                .iter()
                .flat_map(|it| it.limits.ports.iter().flatten()),
        );
        let remedy = format!(
            "use only the allowed ports ({}), or list the port in an exception",
            abbreviated_list(ports)
        );
        findings.extend(self.run_rule(Reason::PortNotAllowed, &remedy, |it| self.port(it)));
        let remedy =
            "narrow its source ranges or its security groups, or list the ranges in an exception";
        findings.extend(self.run_rule(Reason::SourceNotAllowed, remedy, |it| self.sources(it)));
        if let Some(minimum) = self.rules.min_tls {
            let remedy = format!(
                "specify a TLS policy that starts at {minimum}, and redirect plain HTTP to HTTPS"
            );
            findings.extend(self.run_rule(Reason::WeakTLS, &remedy, |it| tls(it, minimum)));
        }
        // The list of listeners may be incomplete or wrong. If any rule restricts listeners, keep
        // the violations, and replace the other findings so far with one unknown finding.
        let is_limited = self
            .allowances
            .iter()
            .all(|it| !it.limits.allow_everything());
        if let Some(why) = self
            .access
            .doubt
            .as_ref()
            .filter(|_| is_limited || self.rules.min_tls.is_some())
        {
            let message = format!("the listeners of {} are not known: {why}", self.facts.title);
            findings = Vec::from_iter(findings.into_iter().filter(Finding::fails));
            findings.push(self.policy.header.unknown(Reason::Pending, message));
        }
        findings.extend(self.settings());
        findings.extend(self.exemptions());
        findings
    }

    /// Runs `rule` on every listener. Returns at most two findings: one for all listeners that
    /// break the rule, and one for all listeners that could not be checked.
    fn run_rule(
        &self,
        reason: Reason,
        remedy: &str,
        rule: impl Fn(&Listener) -> Verdict,
    ) -> Vec<Finding> {
        let (title, header) = (&self.facts.title, &self.policy.header);
        let (mut failing, mut unknown) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for listener in &self.access.listeners {
            match rule(listener) {
                Verdict::Holds => {}
                Verdict::Fails(fact) => failing.entry(fact).or_default().push(listener),
                Verdict::Unknown(why) => unknown.entry(why).or_default().push(listener),
            }
        }
        let mut findings = Vec::new();
        if !failing.is_empty() {
            let facts = failing
                .iter()
                .map(|(fact, on)| format!("{fact} on {}", port_list(on)));
            let facts = Vec::from_iter(facts).join(", and ");
            let message = format!("{title} {facts}, which {} does not allow", header.id);
            findings.push(with_listeners(
                header.finding(reason, message).remedied_by(remedy),
                failing.values().flatten(),
            ));
        }
        if let Some((why, on)) = unknown.first_key_value() {
            let message = format!("{title} could not be checked on {}: {why}", port_list(on));
            findings.push(with_listeners(
                header.unknown(Reason::Pending, message),
                unknown.values().flatten(),
            ));
        }
        findings
    }

    /// Returns the allowances that permit the listener's port.
    fn for_port(&self, listener: &Listener) -> impl Iterator<Item = &Allowance<'_>> {
        let port = listener.port;
        self.allowances
            .iter()
            .filter(move |it| it.limits.allow_port(port))
    }

    /// Checks that the policy or one of its exceptions allows the listener's port.
    fn port(&self, listener: &Listener) -> Verdict {
        match self.for_port(listener).next() {
            Some(_) => Verdict::Holds,
            None => Verdict::Fails("listens".to_owned()),
        }
    }

    /// Checks the listener's source addresses. If its port is not allowed, the sources are checked
    /// against the ranges that are allowed on any port. That way, a wrong port does not hide a
    /// wrong source.
    fn sources(&self, listener: &Listener) -> Verdict {
        match self.port(listener) {
            Verdict::Holds => sources_within(listener, self.for_port(listener)),
            _ => sources_within(listener, self.allowances.iter()),
        }
    }

    /// Checks the settings that the policy requires, such as access logs. A setting is skipped if
    /// this type of load balancer does not support it.
    fn settings(&self) -> Vec<Finding> {
        let (title, header) = (&self.facts.title, &self.policy.header);
        let state = |setting| Some((setting, self.access.settings.get(setting)?));
        let states = Vec::from_iter(
            BTreeSet::from_iter(&self.rules.required)
                .into_iter()
                .filter_map(state),
        );
        let off = Vec::from_iter(
            states
                .iter()
                .filter(|it| *it.1 == Ok(false))
                .map(|it| it.0.to_string()),
        );
        let unknown = states.iter().find_map(|(setting, state)| {
            let message = format!(
                "it is not known whether {title} has {setting}: {}",
                state.as_ref().err()?
            );
            Some(header.unknown(Reason::Pending, message))
        });
        let message = format!(
            "{title} lacks {}, which {} requires",
            off.join(" and "),
            header.id
        );
        let failure = (!off.is_empty()).then(|| Finding {
            basis: if self.facts.access.read.is_some() {
                Evidence::ReadBack
            } else {
                Evidence::Declared
            },
            ..header
                .finding(Reason::SettingRequired, message)
                .remedied_by("enable each missing setting")
        });
        failure.into_iter().chain(unknown).collect()
    }

    /// Returns an `Exempt` finding for each exception that a listener relies on. An exception that
    /// lists neither ports nor ranges gets no finding here.
    fn exemptions(&self) -> Vec<Finding> {
        // A listener relies on the first allowance that permits both its port and its sources. If
        // only several allowances together permit the sources, it relies on the last one that
        // permits its port.
        let exception_used_by = |listener: &Listener| {
            let suffices = |it: &&Allowance| {
                !matches!(
                    sources_within(listener, [*it].into_iter()),
                    Verdict::Fails(_)
                )
            };
            let chosen = self.for_port(listener).find(suffices);
            let holds = !matches!(self.sources(listener), Verdict::Fails(_));
            chosen
                .or(self.for_port(listener).last().filter(|_| holds))?
                .exception
        };
        let exceptions = self.allowances.iter().filter_map(|it| it.exception);
        let finding = |exception: &CompiledException| {
            let listeners = self.access.listeners.iter();
            let on =
                Vec::from_iter(listeners.filter(|it| exception_used_by(it) == Some(exception)));
            let reason = if exception.limits.ports.is_some() {
                Reason::PortNotAllowed
            } else {
                Reason::SourceNotAllowed
            };
            let title = format!("{} on {}", self.facts.title, port_list(&on));
            (!on.is_empty()).then(|| {
                with_listeners(
                    self.policy.header.exempt(reason, &title, &exception.spec),
                    on.iter(),
                )
            })
        };
        exceptions
            .filter(|it| !it.limits.allow_everything())
            .filter_map(finding)
            .collect()
    }
}

/// Checks that every source of the listener is within the combined ranges of `allowances`. If one
/// allowance does not limit the ranges, every source is allowed.
fn sources_within<'a>(
    listener: &Listener,
    allowances: impl Iterator<Item = &'a Allowance<'a>>,
) -> Verdict {
    let Some(lists) = Option::<Vec<_>>::from_iter(allowances.map(|it| it.limits.ranges.as_ref()))
    else {
        return Verdict::Holds;
    };
    let allowed = Ranges::from_iter(lists.into_iter().flat_map(Ranges::iter));
    let clients = listener.sources.clients();
    // `contain` returns `None` for a group whose addresses are unknown.
    let sources_where = |answer| {
        Vec::<&Source>::from_iter(clients.iter().filter(|it| allowed.contain(it) == answer))
    };
    match (
        sources_where(Some(false)),
        sources_where(None),
        &listener.doubt,
    ) {
        (outside, ..) if !outside.is_empty() => {
            Verdict::Fails(format!("admits traffic from {}", abbreviated_list(outside)))
        }
        (.., Some(why)) => Verdict::Unknown(why.to_string()),
        (_, groups, _) if !groups.is_empty() => Verdict::Unknown(format!(
            "the addresses that {} allows are not known",
            abbreviated_list(groups)
        )),
        _ => Verdict::Holds,
    }
}

/// Checks that the listener accepts neither plain HTTP nor a TLS version older than `minimum`.
fn tls(listener: &Listener, minimum: TlsVersion) -> Verdict {
    match &listener.encryption {
        Encryption::Tls(version) if *version < minimum => {
            Verdict::Fails(format!("accepts TLS {version}"))
        }
        Encryption::DefaultTls if minimum > TlsVersion::V1_0 => {
            Verdict::Fails("specifies no TLS policy, and so may accept TLS 1.0".to_owned())
        }
        Encryption::Plain => Verdict::Fails("serves plain HTTP".to_owned()),
        Encryption::Unknown(why) => Verdict::Unknown(why.to_string()),
        Encryption::Tls(_)
        | Encryption::DefaultTls
        | Encryption::Redirects
        | Encryption::PassedThrough => Verdict::Holds,
    }
}

fn port_list(listeners: &[&Listener]) -> String {
    let ports = BTreeSet::from_iter(listeners.iter().map(|it| it.port));
    format!(
        "{} {}",
        if ports.len() == 1 { "port" } else { "ports" },
        abbreviated_list(ports)
    )
}

/// Adds the listeners' ports to a finding. If any listener was read from the cloud, the finding's
/// basis becomes `ReadBack`.
fn with_listeners<'a>(
    mut finding: Finding,
    listeners: impl Iterator<Item = &'a &'a Listener>,
) -> Finding {
    for listener in listeners {
        finding.ports.insert(listener.port);
        if listener.basis == ListenerBasis::ReadBack {
            finding.basis = Evidence::ReadBack;
        }
    }
    finding
}
