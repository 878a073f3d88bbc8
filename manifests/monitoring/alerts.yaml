apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: lbsteward
spec:
  groups:
    # The expressions aggregate over the pod label, so that an alert's `for` timer keeps running
    # when another pod becomes the leader.
    - name: lbsteward
      rules:
        - alert: LbstewardExposureNotAllowed
          expr: min by (kind, namespace, name) (lbsteward_exposure_allowed) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} breaks an ExposurePolicy"
            description: Its load balancer has a scope, a port, a source, a TLS version or a setting that is not allowed. See the policy's status for details.
        - alert: LbstewardExposureDrift
          expr: max by (kind, namespace, name) (lbsteward_exposure_drift) == 1
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "The load balancer of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} allows more traffic than is declared"
            description: Someone may have edited a security group, a listener or the Service. Run lbsteward explain to see the ports and sources.
        - alert: LbstewardProvisioningFailed
          # If the load balancer's controller recovers without reporting it, the metric stays at 1
          # for up to 20 minutes. `for` is longer than that, so such a failure does not alert.
          expr: max by (kind, namespace, name) (lbsteward_provisioning_failed) == 1
          for: 25m
          labels:
            severity: warning
          annotations:
            summary: "The controller fails to apply {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} to its load balancer"
            description: An edit, such as narrower source ranges, may not be in force. Run lbsteward explain to see the controller's error.
        - alert: LbstewardExceptionExpiresSoon
          expr: min by (policy, kind, namespace, name) (lbsteward_exception_expiry_timestamp_seconds) - time() > 0 <= 14 * 86400
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "An exception of ExposurePolicy {{ $labels.policy }} for namespace {{ $labels.namespace }} expires within 14 days"
            description: Renew the exception, or make the load balancer comply before then. The policy's status.warnings has the date.
        - alert: LbstewardExceptionExpired
          expr: min by (policy, kind, namespace, name) (lbsteward_exception_expiry_timestamp_seconds) <= time()
          for: 15m
          labels:
            severity: info
          annotations:
            summary: "An exception of ExposurePolicy {{ $labels.policy }} for namespace {{ $labels.namespace }} has expired"
            description: The exception no longer applies. Renew or remove it.
        - alert: LbstewardExceptionNamespaceMissing
          expr: max by (policy, kind, namespace, name) (lbsteward_exception_namespace_missing) == 1
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: "An exception of ExposurePolicy {{ $labels.policy }} for namespace {{ $labels.namespace }} refers to a namespace that does not exist"
            description: Whoever creates that namespace gets the exception. Correct or remove the exception.
        - alert: LbstewardNotCompliant
          expr: >-
            min by (kind, namespace, name) (lbsteward_policy_compliant) == 0
            unless min by (kind, namespace, name) (lbsteward_exposure_allowed) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} breaks a TagPolicy, or cannot be checked against a policy"
            description: Run lbsteward audit to see which rule.
        - alert: LbstewardVerificationStale
          # 900 seconds is three times the default drift interval. A new leader reports the
          # timestamp 0 until it has read the load balancers once, and `for` allows time for that.
          expr: time() - max by (kind, namespace, name) (lbsteward_last_verification_timestamp_seconds) > 900
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "The tags of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} are not verified"
            description: See the TagsSynced condition for the reason, or run lbsteward audit.
        - alert: LbstewardReplacementWaiting
          expr: max by (kind, namespace, name) (lbsteward_replacement_waiting) == 1
          for: 1h
          labels:
            severity: info
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a new load balancer"
            description: Review status.pendingReplacement and run lbsteward approve, or revert the edit.
        - alert: LbstewardReplacementStuck
          expr: max by (kind, namespace, name) (lbsteward_replacement_held) == 1
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "The replacement of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is stuck"
            description: The UpToDate condition shows what the replacement is waiting for. Fix that, or run lbsteward abort.
        - alert: LbstewardScopeMismatch
          expr: max by (kind, namespace, name) (lbsteward_scope_mismatch) == 1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "The load balancer of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has the wrong scope or type"
            description: The load balancer may be public. The UpToDate condition shows the cause, and whether a replacement awaits approval.
        - alert: LbstewardLastExposurePolicyDeleted
          # The metric's history shows that a policy existed, so the operator need not store that.
          expr: max(lbsteward_exposure_policies) == 0 and max(max_over_time(lbsteward_exposure_policies[7d])) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: The last ExposurePolicy was deleted
            description: Public load balancers are no longer blocked or reported. Restore the policy, or silence this alert for 7 days.
        - alert: LbstewardDown
          expr: absent(up{job="lbsteward"} == 1)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No replica of lbsteward is responding
            description: Traffic is not affected, but deleted Services are not recreated and tags are not repaired. Check the pods.
        - alert: LbstewardNoLeader
          expr: max(lbsteward_leader) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No replica of lbsteward is the leader
            description: lbsteward is running but makes no changes. Check its log and its Lease.
