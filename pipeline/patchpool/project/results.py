"""The results of a project's classifiers, for the terminal."""

import json
from pathlib import Path
from typing import Any

from patchpool.errors import bullets
from patchpool.project.freshness import out_of_date
from patchpool.project.params import dataset_settings, load_params
from patchpool.report.advice import in_words


def read_metrics(root: Path = Path()) -> dict[str, Any]:
    """Each classifier's, in the order of `params.yaml`. None for one that has not run."""
    names = map(str, load_params(root).get("classifiers") or {})
    files = {name: root / "results" / name / "metrics.json" for name in names}
    return {n: json.loads(f.read_bytes()) if f.exists() else None for n, f in files.items()}


def results_table() -> str:
    results, path = read_metrics(), dataset_settings().path
    width = max(map(len, ["classifier", *results]))
    stale = out_of_date(Path(), [f"classifiers/{name}" for name in results])
    lines = [
        f"Results on {'the synthetic sample in ' if path.startswith('data/sample/') else ''}{path}",
        f"{'classifier':{width}}  {'accuracy':>12}  {'per class':>12}  {'dimension':>9}",
    ]
    for name, metrics in results.items():
        if not metrics:
            lines.append(f"{name:{width}}  not run yet: `dvc repro`")
            continue
        mark = "  out of date" * (bool(stale.get(f"classifiers/{name}")))
        figures = (_percent(metrics, key) for key in ("accuracy", "mean_class_accuracy"))
        lines.append(f"{name:{width}}  {'  '.join(figures)}  {metrics['dimension']:>9,}{mark}")
    if copies := max((m.get("n_test_copies", 0) for m in results.values() if m), default=0):
        lines.append(f"Copies of training photos among the test photos flatter these: {copies}.")
    if causes := list(dict.fromkeys(cause for own in stale.values() for cause in own)):
        lines.append(f"Run `dvc repro` to bring the results up to date:{bullets(causes)}")
    elif results and all(metrics and "n_classes" in metrics for metrics in results.values()):
        lines += ["", *in_words(results)]
    return "\n".join(lines)


def _percent(metrics: dict[str, Any], key: str) -> str:
    spread = f" ± {100 * metrics[f'{key}_std']:.1f}" if metrics[f"{key}_std"] else ""
    return ("untested" if metrics[key] is None else f"{metrics[key]:.1%}{spread}").rjust(12)
