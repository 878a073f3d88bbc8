"""The sandbox's AWS: the moto mock server, and Kubernetes' real AWS cloud provider.

The `mend_*` modules patch moto where it behaves differently from AWS.
"""
