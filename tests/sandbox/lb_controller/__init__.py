"""Runs the AWS Load Balancer Controller, or a stand-in that imitates it, quirks included.

`launch` starts either one. The other modules make up the stand-in, which is a separate process:

    reconcile (Services) ─┐
    ingress ──────────────┼─> model (desired state) -> deploy (make AWS match) -> tagging
    gateway ──────────────┘
"""
