"""Checks the layout of the Rust source for `make lint`.

A module may import only the layers that are listed before it in docs/internals/architecture.md.
Files must not import each other in a cycle. No folder may hold more than a fifth of the source
directly. The core crate must not depend on a crate that does I/O.
"""

import graphlib
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ARCHITECTURE = ROOT / "docs/internals/architecture.md"
CRATES = ("core/src", "src")
MAX_LOOSE_SHARE = 0.2
IMPURE = re.compile(r"^(tokio|hyper|reqwest|kube-client|kube-runtime|aws-|azure_)\S*", re.MULTILINE)
USE = re.compile(r"^ *(?:pub\S* )?use ([\w\s:{},*]+);", re.MULTILINE)

Module = tuple[str, ...]


def expand(tree: str) -> Iterator[Module]:
    """Yield each path in a `use` tree."""
    stack: list[Module] = [()]
    path: Module = ()
    for token in re.findall(r"\w+|[{},*]", re.sub(r" as \w+", "", tree) + ","):
        if token == "{":
            stack.append(stack[-1] + path)
            path = ()
        elif token in "},":
            if path:
                yield stack[-1] + path
            path = ()
            if token == "}":
                stack.pop()
        else:
            path += (token,)


def imports(module: Module, text: str, modules: dict[Module, Path]) -> set[Module]:
    """Return the modules of the same crate that a file refers to."""
    text = re.sub(r"//.*", "", text)
    outer, _, inline_tests = text.partition("#[cfg(test)]\nmod tests {")
    found = set()
    for scope, part in ((module, outer), ((*module, "tests"), inline_tests)):
        trees = USE.findall(part)
        trees += re.findall(r"\b(?:crate|super)(?:::\w+)+", USE.sub("", part))
        for path in (path for tree in trees for path in expand(tree)):
            if path[0] not in ("crate", "super", "self") and (*scope, path[0]) not in modules:
                continue
            target = scope
            for name in path:
                steps = {"crate": (), "super": target[:-1], "self": target}
                target = steps.get(name, (*target, name))
            while target not in modules:
                target = target[:-1]
            found.add(target)
    return found - {module}


def problems_of(crate: str) -> Iterator[str]:
    modules = {}
    for file in (ROOT / crate).rglob("*.rs"):
        parts = file.relative_to(ROOT / crate).with_suffix("").parts
        modules[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = file
    graph = {module: imports(module, file.read_text(), modules) for module, file in modules.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        files = (str(modules[it].relative_to(ROOT)) for it in reversed(error.args[1]))
        yield f"these import each other in a circle: {' -> '.join(files)}"

    layers = re.findall(rf"^\| `{crate}/(\w+)", ARCHITECTURE.read_text(), re.MULTILINE)
    for module, used in graph.items():
        if module[:1] in ((), ("main",)):
            continue
        if module[0] not in layers:
            yield f"{ARCHITECTURE.name} does not list {crate}/{module[0]}"
            continue
        below = set(layers[layers.index(module[0]) + 1 :])
        for layer in sorted({it[0] for it in used if it} & below):
            yield f"{modules[module].relative_to(ROOT)} uses {layer}, which is listed after it"


def oversized_folders() -> Iterator[str]:
    lines: Counter[Path] = Counter()
    for file in (file for crate in CRATES for file in (ROOT / crate).rglob("*.rs")):
        lines[file.parent] += file.read_text().count("\n")
    for folder, count in lines.items():
        if count > MAX_LOOSE_SHARE * lines.total():
            share = count / lines.total()
            yield f"{folder.relative_to(ROOT)} holds {share:.0%} of the source as loose files"


def io_dependencies() -> Iterator[str]:
    command = ["cargo", "tree", "--locked", "-p", "lbsteward-core", "-e", "normal", "--prefix=none"]
    tree = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    for name in sorted({it[0] for it in IMPURE.finditer(tree)}):
        yield f"the core depends on {name}"


if __name__ == "__main__":
    of_crates = [problem for crate in CRATES for problem in problems_of(crate)]
    sys.exit(
        "\n".join(dict.fromkeys([*of_crates, *oversized_folders(), *io_dependencies()])) or None
    )
