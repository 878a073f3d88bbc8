apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: lbsteward
spec:
  groups:
    # Aggregating the pod away keeps an alert's clock running through a change of leader.
    - name: lbsteward
      rules:
        - alert: LbstewardExposureNotAllowed
          expr: min by (kind, namespace, name) (lbsteward_exposure_allowed) == 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} breaks an ExposurePolicy"
            description: Its load balancer has a scope, a port, a source, a TLS version or a setting that is not allowed. The policy's status says which.
        - alert: LbstewardExposureDrift
          expr: max by (kind, namespace, name) (lbsteward_exposure_drift) == 1
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: "The load balancer of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} lets in more than is declared"
            description: Someone may have edited a security group, a listener or the Service. Run lbsteward explain to see the ports and sources.
        - alert: LbstewardProvisioningFailed
          # A failure whose end the controller never reported counts for 20 minutes, which the wait below covers.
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
            description: Renew it, or make the load balancer comply before then. The policy's status.warnings has the date.
        - alert: LbstewardExceptionExpired
          expr: min by (policy, kind, namespace, name) (lbsteward_exception_expiry_timestamp_seconds) <= time()
          for: 15m
          labels:
            severity: info
          annotations:
            summary: "An exception of ExposurePolicy {{ $labels.policy }} for namespace {{ $labels.namespace }} has expired"
            description: It allows nothing now. Renew or remove it.
        - alert: LbstewardExceptionNamespaceMissing
          expr: max by (policy, kind, namespace, name) (lbsteward_exception_namespace_missing) == 1
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: "An exception of ExposurePolicy {{ $labels.policy }} for namespace {{ $labels.namespace }} names a namespace that does not exist"
            description: Whoever creates that namespace gets the exception. Correct or remove it.
        - alert: LbstewardNotCompliant
          expr: >-
            min by (kind, namespace, name) (lbsteward_policy_compliant) == 0
            unless min by (kind, namespace, name) (lbsteward_exposure_allowed) == 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} breaks a TagPolicy, or cannot be judged by a policy"
            description: Run lbsteward audit to see which rule.
        - alert: LbstewardVerificationStale
          # Three default drift intervals. A new leader reports 0 until its first sweep, which the
          # wait below covers.
          expr: time() - max by (kind, namespace, name) (lbsteward_last_verification_timestamp_seconds) > 900
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "The tags of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} are not verified"
            description: The TagsSynced condition, or lbsteward audit, says why.
        - alert: LbstewardReplacementWaiting
          expr: max by (kind, namespace, name) (lbsteward_replacement_waiting) == 1
          for: 1h
          labels:
            severity: info
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a new load balancer"
            description: Approve status.pendingReplacement, or revert the edit.
        - alert: LbstewardReplacementStuck
          expr: max by (kind, namespace, name) (lbsteward_replacement_held) == 1
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: "The replacement of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is stuck"
            description: The UpToDate condition says what it waits for. Fix that, or run lbsteward abort.
        - alert: LbstewardScopeMismatch
          expr: max by (kind, namespace, name) (lbsteward_scope_mismatch) == 1
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: "The load balancer of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has the wrong scope or type"
            description: It may be public. The UpToDate condition says why, and whether a replacement awaits approval.
        - alert: LbstewardLastExposurePolicyDeleted
          # Prometheus remembers that there was a policy, so the operator does not have to.
          expr: max(lbsteward_exposure_policies) == 0 and max(max_over_time(lbsteward_exposure_policies[7d])) > 0
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: The last ExposurePolicy was deleted
            description: Nothing refuses or reports a public load balancer now. Restore the policy, or silence this alert for 7 days.
        - alert: LbstewardDown
          expr: absent(up{job="lbsteward"} == 1)
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No replica of lbsteward answers
            description: Traffic still flows, but no Service is restored and no tag repaired. Check the pods.
        - alert: LbstewardNoLeader
          expr: max(lbsteward_leader) == 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: No replica of lbsteward leads
            description: It runs, but writes nothing. Check its log and its Lease.
