"""The AWS Load Balancer Controller: a stand-in as unhelpful as the real one, or the real one.

`launch` starts either. The other modules are the stand-in, a process of its own:

    reconcile (Services) ─┐
    ingress ──────────────┼─> model (what they ask for) -> deploy (make AWS match) -> tagging
    gateway ──────────────┘
"""
