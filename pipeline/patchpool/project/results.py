"""The results of a project's classifiers, as a table for the terminal."""

import json
from pathlib import Path

from patchpool.errors import bullets
from patchpool.project.freshness import out_of_date
from patchpool.project.params import dataset_settings, load_params


def results_table() -> str:
    names, path = list(map(str, load_params().get("classifiers") or {})), dataset_settings().path
    width = max(map(len, ["classifier", *names]))
    stale, copies = out_of_date(Path(), [f"classifiers/{name}" for name in names]), 0
    lines = [
        f"Results on {'the synthetic sample in ' if path.startswith('data/sample/') else ''}{path}",
        f"{'classifier':{width}}  {'accuracy':>12}  {'per class':>12}  {'dimension':>9}",
    ]
    for name in names:
        if not (file := Path("results", name, "metrics.json")).exists():
            lines.append(f"{name:{width}}  not run yet: `dvc repro`")
            continue
        metrics = json.loads(file.read_bytes())
        mark = "  out of date" * (bool(stale.get(f"classifiers/{name}")))
        figures = (_percent(metrics, key) for key in ("accuracy", "mean_class_accuracy"))
        lines.append(f"{name:{width}}  {'  '.join(figures)}  {metrics['dimension']:>9,}{mark}")
        copies = max(copies, metrics.get("n_test_copies", 0))
    if copies:
        lines.append(f"Copies of training photos among the test photos flatter these: {copies}.")
    if causes := list(dict.fromkeys(cause for own in stale.values() for cause in own)):
        lines.append(f"Run `dvc repro` to bring the results up to date:{bullets(causes)}")
    return "\n".join(lines)


def _percent(metrics: dict[str, float], key: str) -> str:
    spread = f" ± {100 * metrics[f'{key}_std']:.1f}" if metrics[f"{key}_std"] else ""
    return f"{metrics[key]:.1%}{spread}".rjust(12)
