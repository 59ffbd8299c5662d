"""The import graph of the stages. Run it to rewrite the code dependencies in dvc.yaml."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def imported(file):
    """The project's files that `file` imports, anywhere in it."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names] + [node.module]
        elif isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        else:
            continue
        paths = (ROOT / "pipeline" / f"{name.replace('.', '/')}.py" for name in names)
        yield from (path for path in paths if path.exists())


def code_of(script):
    """Every source file that `script` needs, directly or not. Packages' `__init__` hold none."""
    found, waiting = set(), [ROOT / script]
    while waiting:
        new = set(imported(waiting.pop())) - found
        found |= new
        waiting += new
    return sorted(path.relative_to(ROOT).as_posix() for path in found)


def with_current_code(pipeline):
    def rewrite(match):
        indent, script = match.groups()
        return "".join(f"{indent}- {path}\n" for path in [script, *code_of(script)])

    return re.sub(
        r"(?m)^( +)- (stages/\w+\.py)\n(?: +- pipeline/(?!.*\.j2).*\n)*", rewrite, pipeline
    )


if __name__ == "__main__":
    (ROOT / "dvc.yaml").write_text(with_current_code((ROOT / "dvc.yaml").read_text()))
