# gcloud iam roles create lbsteward --project PROJECT --file role.yaml
# `audit`, `diff` and `run --audit-only` need only compute.forwardingRules.list.
title: lbsteward
description: Reads and labels forwarding rules
stage: GA
includedPermissions:
  - compute.forwardingRules.get
  - compute.forwardingRules.list
  - compute.forwardingRules.setLabels
  - compute.regionOperations.get
