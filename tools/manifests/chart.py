"""Generates the Helm chart's copies of the CRDs, alerts, dashboard and admission policy.

The chart needs copies because Helm cannot read files outside its folder.
"""

import json

from manifests import sources
from manifests.documents import Files, Object, dump, read
from manifests.sources import MANIFESTS

CHART = "helm/lbsteward"
GENERATED = (f"{CHART}/templates/crds", f"{CHART}/files")


def files() -> Files:
    (csv,) = read(MANIFESTS / "bundle/csv-template.yaml")
    (alerts,) = read(MANIFESTS / "monitoring/alerts.yaml")
    chart = {
        "apiVersion": "v2",
        "name": "lbsteward",
        "description": sources.crate("description"),
        "version": sources.crate("version"),
        "appVersion": sources.crate("version"),
        # The suffix "-0" also allows versions such as 1.31.2-eks-7f9249a.
        "kubeVersion": f">={csv['spec']['minKubeVersion']}-0",
    }
    dashboard = (MANIFESTS / "monitoring/dashboard.json").read_text(encoding="utf-8")
    crds = {crd["metadata"]["name"]: _template(crd) for crd in sources.crds()}
    return {
        f"{CHART}/Chart.yaml": dump(chart),
        f"{CHART}/files/alerts.yaml": dump(alerts["spec"]),
        f"{CHART}/files/dashboard.json": dashboard,
        f"{CHART}/files/admission.yaml": dump(*sources.build("admission")),
        **{f"{CHART}/templates/crds/{name}.yaml": text for name, text in crds.items()},
    }


def _template(crd: Object) -> str:
    """Return a CRD as a Helm template.

    The CRDs are templates because Helm never upgrades the files in a chart's crds/ folder. They are
    kept on uninstall, because deleting a CRD could delete load balancers too.
    """
    crd["metadata"].setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"
    # Print numbers as kustomize does, so that a bound of 1.0 becomes 1.
    crd = json.loads(json.dumps(crd), parse_float=lambda it: int(float(it)))
    return "{{- if .Values.crds.install }}\n" + dump(crd) + "{{- end }}\n"
