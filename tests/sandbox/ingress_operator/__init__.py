"""A stand-in for OpenShift's ingress operator. It gives verdicts, and starts no routers.

`launch` installs it, `routers` judges IngressControllers, and `records` publishes DNSRecords.
"""
