"""What patchpool does: a module for each step, named as its section of `params.yaml`.

It is installed as `patchpool.stages`. `patchpool upgrade` writes `dvc.yaml` from these, in order.
"""

SECTIONS = (
    *("sample", "downloads", "photos", "dataset", "labels", "split"),
    *("sift", "finetune", "activations"),
    *("dictionaries", "codes", "regions", "pooled", "aggregates", "summaries"),
    *("fusions", "reductions", "classifiers"),
    *("words", "maps", "report"),
)
