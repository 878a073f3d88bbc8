"""Generates the OLM bundles, and the file-based catalog that offers them."""

import base64
import copy
import json
import re
from dataclasses import dataclass

from manifests import sources
from manifests.documents import HEADER, Files, Object, dump, file_each, read
from manifests.sources import MANIFESTS, Workload

CHANNEL = "alpha"
# The catalog's image, as it is written in the files of manifests/catalog.
CATALOG_IMAGE = "lbsteward-catalog:latest"
# The release that this one replaces. The catalog does not have to contain that release, and
# skipRange covers older ones.
PREVIOUS = "0.2.0"
# OLM creates these kinds, and the ServiceAccount's roles, from the ClusterServiceVersion.
MADE_BY_OLM = ("Deployment", "ServiceAccount", "RoleBinding", "ClusterRoleBinding")


@dataclass(frozen=True)
class Package:
    name: str
    folder: str
    owned_kinds: tuple[str, ...]

    def crds(self) -> list[Object]:
        return [crd for crd in sources.crds() if crd["spec"]["names"]["kind"] in self.owned_kinds]


# Each workload needs its own package, because OLM runs all Deployments of a package, and in the
# same install mode.
PACKAGES = {
    "operator": Package(
        "lbsteward", "bundle", ("ExposurePolicy", "IngressController", "TagPolicy")
    ),
    "nodes": Package("lbsteward-nodes", "bundle-nodes", ("NodeMetadata",)),
}
GENERATED = (
    "catalog/configs",
    *(f"{it.folder}/{part}" for it in PACKAGES.values() for part in ("manifests", "metadata")),
)


def bundle_images(operators: str) -> dict[str, str]:
    """Return each workload's bundle image, derived from the tag of the operator's bundle image."""
    return {"operator": operators, "nodes": f"{operators}-nodes"}


def files(workload: Workload, image: str, bundle_image: str) -> Files:
    package = PACKAGES[workload.key]
    name, folder = package.name, package.folder
    csv, annotations = _csv(package, workload, image), _annotations(name)
    labels = "".join(f"LABEL {key}={value}\n" for key, value in annotations.items())
    copies = "COPY manifests /manifests/\nCOPY metadata /metadata/\n"
    return file_each(f"{folder}/manifests", package.crds() + _loose_objects(workload)) | {
        f"{folder}/manifests/{name}.clusterserviceversion.yaml": dump(csv),
        f"{folder}/metadata/annotations.yaml": dump({"annotations": annotations}),
        f"{folder}/Dockerfile": f"{HEADER}FROM scratch\n{labels}{copies}",
        f"catalog/configs/{name}/catalog.yaml": dump(*_catalog(name, csv, bundle_image)),
    }


def _annotations(package: str) -> dict[str, str]:
    values = {
        "mediatype.v1": "registry+v1",
        "manifests.v1": "manifests/",
        "metadata.v1": "metadata/",
        "package.v1": package,
        "channels.v1": CHANNEL,
        "channel.default.v1": CHANNEL,
    }
    return {f"operators.operatorframework.io.bundle.{key}": it for key, it in values.items()}


def _csv(package: Package, workload: Workload, image: str) -> Object:
    (csv,) = read(MANIFESTS / package.folder / "csv-template.yaml")
    version = sources.crate("version")
    icon = base64.b64encode((MANIFESTS / "bundle/icon.svg").read_bytes()).decode()
    csv["metadata"]["name"] = f"{package.name}.v{version}"
    csv["metadata"]["annotations"].setdefault("description", sources.crate("description"))
    csv["metadata"]["annotations"] |= {
        "containerImage": image,
        "olm.skipRange": f"<{version}",
        "alm-examples": json.dumps(read(MANIFESTS / package.folder / "examples.yaml")),
    }
    install = {
        "clusterPermissions": _permissions(workload, "ClusterRoleBinding"),
        "permissions": _permissions(workload, "RoleBinding"),
        "deployments": [_deployment(workload, image)],
    }
    csv["spec"] |= {
        "version": version,
        "replaces": f"{package.name}.v{PREVIOUS}",
        "icon": [{"base64data": icon, "mediatype": "image/svg+xml"}],
        "relatedImages": [{"name": "lbsteward", "image": image}],
        "customresourcedefinitions": {"owned": [_owned(crd) for crd in package.crds()]},
        "install": {"strategy": "deployment", "spec": install},
    }
    return csv


def _permissions(workload: Workload, binding_kind: str) -> list[Object]:
    return [
        {"serviceAccountName": workload.account, "rules": role["rules"]}
        for role in workload.roles(binding_kind)
    ]


def _deployment(workload: Workload, image: str) -> Object:
    metadata, spec = workload.deployment["metadata"], copy.deepcopy(workload.deployment["spec"])
    for container in spec["template"]["spec"]["containers"]:
        container["image"] = image
    return {"name": metadata["name"], "label": metadata["labels"], "spec": spec}


def _loose_objects(workload: Workload) -> list[Object]:
    """Return the objects that go into the bundle as separate files.

    Their namespace is removed, because the Subscription determines it.
    """
    roles = workload.roles("ClusterRoleBinding") + workload.roles("RoleBinding")
    loose = [it for it in workload.objects if it["kind"] not in MADE_BY_OLM and it not in roles]
    loose = copy.deepcopy(loose)
    for item in loose:
        item["metadata"].pop("namespace", None)
    return loose


def _owned(crd: Object) -> Object:
    (version,) = (version for version in crd["spec"]["versions"] if version["storage"])
    schema = version["schema"]["openAPIV3Schema"]
    kind = crd["spec"]["names"]["kind"]
    return {
        "name": crd["metadata"]["name"],
        "kind": kind,
        "version": version["name"],
        "displayName": _title(kind),
        "description": _summary(schema),
        "specDescriptors": _descriptors(schema["properties"]["spec"]),
        "statusDescriptors": _descriptors(schema["properties"].get("status", {})),
    }


def _descriptors(schema: Object) -> list[Object]:
    descriptors = []
    for name, field in schema.get("properties", {}).items():
        descriptor: Object = {"path": name, "displayName": _title(name)}
        descriptor["description"] = _summary(field)
        if name == "conditions":
            descriptor["x-descriptors"] = ["urn:alm:descriptor:io.kubernetes.conditions"]
        descriptors.append(descriptor)
    return descriptors


def _title(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[0].upper() + name[1:])


def _summary(schema: Object) -> str:
    return " ".join(schema["description"].split("\n\n")[0].split())


def _catalog(package: str, csv: Object, bundle_image: str) -> list[Object]:
    name, annotations, spec = csv["metadata"]["name"], csv["metadata"]["annotations"], csv["spec"]
    shown = ("description", "displayName", "installModes", "keywords", "maturity", "provider")
    metadata = {field: spec[field] for field in (*shown, "minKubeVersion")}
    metadata |= {"annotations": annotations, "crdDescriptions": spec["customresourcedefinitions"]}
    metadata["labels"] = csv["metadata"]["labels"]
    apis = [
        {"group": crd["name"].partition(".")[2], "kind": crd["kind"], "version": crd["version"]}
        for crd in spec["customresourcedefinitions"]["owned"]
    ]
    properties = [
        {"type": "olm.package", "value": {"packageName": package, "version": spec["version"]}},
        *({"type": "olm.gvk", "value": api} for api in apis),
        {"type": "olm.csv.metadata", "value": metadata},
    ]
    (icon,) = spec["icon"]
    entry = {"name": name, "replaces": spec["replaces"], "skipRange": annotations["olm.skipRange"]}
    return [
        {"schema": "olm.package", "name": package, "defaultChannel": CHANNEL, "icon": icon},
        {"schema": "olm.channel", "package": package, "name": CHANNEL, "entries": [entry]},
        {
            "schema": "olm.bundle",
            "package": package,
            "name": name,
            "image": bundle_image,
            "properties": properties,
            "relatedImages": [*spec["relatedImages"], {"name": "bundle", "image": bundle_image}],
        },
    ]
