"""The AWS Load Balancer Controller: a stand-in as unhelpful as the real one, or the real one.

`launch` starts either. The other modules are the stand-in, a process of its own:

    reconcile -> model (what a Service asks for) -> deploy (make AWS match) -> tagging
"""
