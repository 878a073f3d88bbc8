# A patch for Argo CD's own ConfigMap; see docs/guides/argo-cd.md.
# It adds health checks for lbsteward's kinds, and makes diffs ignore what lbsteward writes.
# The Lua scripts work without `useOpenLibs`.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  # Annotations that lbsteward's webhook adds have no field manager, so the tags annotations are
  # also listed by path. In `_Service`, the underscore stands for the empty API group. Without the
  # underscore, Argo CD ignores managedFieldsManagers.
  resource.customizations.ignoreDifferences._Service: |
    managedFieldsManagers: [lbsteward]
    jsonPointers:
      - /metadata/annotations/service.beta.kubernetes.io~1aws-load-balancer-additional-resource-tags
      - /metadata/annotations/service.beta.kubernetes.io~1azure-pip-tags
  resource.customizations.ignoreDifferences.networking.k8s.io_Ingress: |
    managedFieldsManagers: [lbsteward]
    jsonPointers:
      - /metadata/annotations/alb.ingress.kubernetes.io~1tags

  resource.customizations.health.lbsteward.io_IngressController: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    if conditions.Ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for lbsteward to see this spec"}
    end

    local passing = {Pending = true, Replacing = true, Drifted = true, WritesWithheld = true}
    -- A scope mismatch is temporary on Google Cloud and Azure, which change the scope in place.
    -- They are recognised by a verified scope with no load balancer type, as only AWS has a type.
    passing.ScopeMismatch = status.scopeSource == "Verified" and status.loadBalancer.type == nil
    local function is_broken(condition)
      return condition.status == "False" and not passing[condition.reason]
    end
    local function health(name, condition)
      return {status = name, message = condition.message}
    end

    if is_broken(conditions.Admitted) then
      return health("Degraded", conditions.Admitted)
    end
    if obj.spec.paused then
      return {status = "Suspended", message = "spec.paused is true"}
    end
    local progress = conditions.UpToDate
    local phase = (status.replacement or {}).phase
    if phase == "AwaitingApproval" or progress.reason == "WritesWithheld"
      or conditions.LoadBalancerReady.reason == "ReplacementRequired" then
      return health("Suspended", progress.status == "False" and progress or conditions.Ready)
    end
    -- A replacement in progress may fix what another condition reports, so check for it first.
    if progress.reason == "Replacing" then
      return health("Progressing", progress)
    end
    for _, condition in ipairs(status.conditions) do
      if condition.type ~= "Ready" and is_broken(condition) then
        return health("Degraded", condition)
      end
    end
    return health(conditions.Ready.status == "True" and "Healthy" or "Progressing", conditions.Ready)

  # A policy is Ready if its spec is valid, even if objects violate it. Those objects belong to
  # other Applications, so they do not make the policy's Application unhealthy.
  resource.customizations.health.lbsteward.io_TagPolicy: &by-ready |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for lbsteward to see this spec"}
    end
    if ready.status == "True" then
      return {status = "Healthy", message = (conditions.PolicyCompliant or ready).message}
    end
    return {status = ready.status == "False" and "Degraded" or "Progressing", message = ready.message}
  resource.customizations.health.lbsteward.io_ExposurePolicy: *by-ready
  resource.customizations.health.lbsteward.io_NodeMetadata: *by-ready
