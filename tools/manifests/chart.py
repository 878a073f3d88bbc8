"""What the chart needs a copy of, as Helm reads nothing outside a chart's folder."""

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
        # "-0" admits versions such as 1.31.2-eks-7f9249a.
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
    """Helm never upgrades a chart's crds/, and deleting a CRD would take load balancers along."""
    crd["metadata"].setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"
    # As kustomize prints them: a bound of 1.0 is 1.
    crd = json.loads(json.dumps(crd), parse_float=lambda it: int(float(it)))
    return "{{- if .Values.crds.install }}\n" + dump(crd) + "{{- end }}\n"
