"""Where EKS Auto Mode, which AWS built from this controller, differs from it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Product:
    service_class: str
    finalizer: str
    cluster_mark: str
    stack_mark: str
    resource_mark: str
    default_target_type: str
    reads_legacy_annotations: bool
    """`-type` and `-internal`, which the cloud provider knew first."""


CONTROLLER = Product(
    service_class="service.k8s.aws/nlb",
    finalizer="service.k8s.aws/resources",
    cluster_mark="elbv2.k8s.aws/cluster",
    stack_mark="service.k8s.aws/stack",
    resource_mark="service.k8s.aws/resource",
    default_target_type="instance",
    reads_legacy_annotations=True,
)
AUTO_MODE = Product(
    service_class="eks.amazonaws.com/nlb",
    finalizer="service.eks.amazonaws.com/resources",
    cluster_mark="eks:eks-cluster-name",
    stack_mark="service.eks.amazonaws.com/stack",
    resource_mark="service.eks.amazonaws.com/resource",
    default_target_type="ip",
    reads_legacy_annotations=False,
)
