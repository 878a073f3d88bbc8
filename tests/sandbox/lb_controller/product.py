"""Lists the differences between the AWS Load Balancer Controller and EKS Auto Mode.

AWS derived Auto Mode from that controller, so one stand-in can imitate both.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Product:
    service_class: str
    finalizer: str
    cluster_mark: str
    service_marks: str
    """The prefix of the `/stack` and `/resource` ownership tags on a Service's resources."""
    ingress_marks: str
    ingress_controller: str
    class_parameters: tuple[str, str]
    """The API group and version of its IngressClassParams."""
    default_target_type: str
    reads_legacy_annotations: bool
    """Whether it reads the `-type` and `-internal` annotations of the in-tree cloud provider."""
    reads_membership_annotations: bool
    """Whether it reads the annotations that set an Ingress's class and group."""


CONTROLLER = Product(
    service_class="service.k8s.aws/nlb",
    finalizer="service.k8s.aws/resources",
    cluster_mark="elbv2.k8s.aws/cluster",
    service_marks="service.k8s.aws",
    ingress_marks="ingress.k8s.aws",
    ingress_controller="ingress.k8s.aws/alb",
    class_parameters=("elbv2.k8s.aws", "v1beta1"),
    default_target_type="instance",
    reads_legacy_annotations=True,
    reads_membership_annotations=True,
)
AUTO_MODE = Product(
    service_class="eks.amazonaws.com/nlb",
    finalizer="service.eks.amazonaws.com/resources",
    cluster_mark="eks:eks-cluster-name",
    service_marks="service.eks.amazonaws.com",
    ingress_marks="ingress.eks.amazonaws.com",
    ingress_controller="eks.amazonaws.com/alb",
    class_parameters=("eks.amazonaws.com", "v1"),
    default_target_type="ip",
    reads_legacy_annotations=False,
    reads_membership_annotations=False,
)
