"""A stand-in for OpenShift's ingress operator. It writes statuses, but starts no router pods.

`launch` installs it, `routers` admits or rejects IngressControllers, and `records` publishes
DNSRecords.
"""
