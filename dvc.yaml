# One stage for each entry of params.yaml. Each depends on its own parameters, the stores that it
# reads, and exactly the code that it imports.

vars:  # Sections that params.yaml leaves out are empty.
  - sample: {}
  - downloads: {}
  - sift: {}
  - finetune: {}
  - activations: {}
  - dictionaries: {}
  - codes: {}
  - regions: {}
  - pooled: {}
  - aggregates: {}
  - summaries: {}
  - fusions: {}
  - reductions: {}
  - classifiers: {}

stages:
  sample:
    foreach: ${sample}
    do:
      cmd: patchpool-stage stages/sample.py
      params:
        - sample.${key}
      deps:
        - stages/sample.py
        - pipeline/patchpool/datasets/synthetic.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/sample.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/store.py
      outs:
        - data/sample/${key}

  downloads:
    foreach: ${downloads}
    do:
      cmd: patchpool-stage stages/downloads.py
      params:
        - downloads.${key}
      deps:
        - stages/downloads.py
        - pipeline/patchpool/datasets/download.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/store.py
      outs:
        - data/downloads/${key}

  photos:
    cmd: patchpool-stage stages/photos.py
    always_changed: true
    deps:
      - data/sample
      - data/downloads
    outs:
      - data/dataset/photos.stamp:
          cache: false
          persist: true

  dataset:
    cmd: patchpool-stage stages/dataset.py
    params:
      - dataset
    deps:
      - data/dataset/photos.stamp
      - stages/dataset.py
      - pipeline/patchpool/compiling.py
      - pipeline/patchpool/datasets/alignment.py
      - pipeline/patchpool/datasets/benchmarks.py
      - pipeline/patchpool/datasets/colours.py
      - pipeline/patchpool/datasets/columns.py
      - pipeline/patchpool/datasets/copies.py
      - pipeline/patchpool/datasets/decode.py
      - pipeline/patchpool/datasets/files.py
      - pipeline/patchpool/datasets/find.py
      - pipeline/patchpool/datasets/finder.py
      - pipeline/patchpool/datasets/folders.py
      - pipeline/patchpool/datasets/intake.py
      - pipeline/patchpool/datasets/levels.py
      - pipeline/patchpool/datasets/listing.py
      - pipeline/patchpool/datasets/names.py
      - pipeline/patchpool/datasets/rasters.py
      - pipeline/patchpool/datasets/sheets.py
      - pipeline/patchpool/datasets/sources.py
      - pipeline/patchpool/datasets/table.py
      - pipeline/patchpool/errors.py
      - pipeline/patchpool/parallel.py
      - pipeline/patchpool/photos/folder.py
      - pipeline/patchpool/photos/inventory.py
      - pipeline/patchpool/photos/originals.py
      - pipeline/patchpool/photos/stamp.py
      - pipeline/patchpool/photos/versions.py
      - pipeline/patchpool/progress.py
      - pipeline/patchpool/project/dvc.py
      - pipeline/patchpool/project/git.py
      - pipeline/patchpool/project/history.py
      - pipeline/patchpool/project/stage.py
      - pipeline/patchpool/settings/dataset.py
      - pipeline/patchpool/settings/values.py
      - pipeline/patchpool/store.py
      - pipeline/patchpool/stored/ragged.py
    outs:
      - data/dataset/images.zarr
      - data/dataset/labels.zarr

  split:
    cmd: patchpool-stage stages/split.py
    params:
      - split
    deps:
      - data/dataset/images.zarr
      - data/dataset/labels.zarr
      - stages/split.py
      - pipeline/patchpool/datasets/splits.py
      - pipeline/patchpool/errors.py
      - pipeline/patchpool/parallel.py
      - pipeline/patchpool/progress.py
      - pipeline/patchpool/project/stage.py
      - pipeline/patchpool/settings/split.py
      - pipeline/patchpool/settings/values.py
      - pipeline/patchpool/store.py
      - pipeline/patchpool/stored/labels.py
    outs:
      - data/split/split.zarr

  sift:
    foreach: ${sift}
    do:
      cmd: patchpool-stage stages/sift.py
      params:
        - sift.${key}
      deps:
        - data/dataset/images.zarr
        - stages/sift.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/datasets/colours.py
        - pipeline/patchpool/datasets/decode.py
        - pipeline/patchpool/datasets/files.py
        - pipeline/patchpool/datasets/levels.py
        - pipeline/patchpool/datasets/names.py
        - pipeline/patchpool/datasets/rasters.py
        - pipeline/patchpool/descriptors/colour.py
        - pipeline/patchpool/descriptors/sift.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/photos/inventory.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/dvc.py
        - pipeline/patchpool/project/extraction.py
        - pipeline/patchpool/project/history.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/sift.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/images.py
        - pipeline/patchpool/stored/ragged.py
      outs:
        - data/descriptors/${key}.zarr

  finetune:
    foreach: ${finetune}
    do:
      cmd: patchpool-stage stages/finetune.py
      params:
        - finetune.${key}
      deps:
        - data/dataset/images.zarr
        - data/split/split.zarr
        - data/weights/${item.weights}
        - stages/finetune.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/descriptors/finetune.py
        - pipeline/patchpool/descriptors/trunk.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/finetune.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/images.py
        - pipeline/patchpool/stored/ragged.py
        - pipeline/patchpool/stored/splits.py
        - pipeline/patchpool/stored/weights.py
      outs:
        - data/weights/${key}.safetensors
      plots:
        - results/${key}/epochs.csv:
            cache: false
            x: epoch
            y: held_out_loss

  activations:
    foreach: ${activations}
    do:
      cmd: patchpool-stage stages/activations.py
      params:
        - activations.${key}
      deps:
        - data/dataset/images.zarr
        - data/weights/${item.weights}
        - stages/activations.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/datasets/colours.py
        - pipeline/patchpool/datasets/decode.py
        - pipeline/patchpool/datasets/files.py
        - pipeline/patchpool/datasets/levels.py
        - pipeline/patchpool/datasets/names.py
        - pipeline/patchpool/datasets/rasters.py
        - pipeline/patchpool/descriptors/backbone.py
        - pipeline/patchpool/descriptors/looks.py
        - pipeline/patchpool/descriptors/runner.py
        - pipeline/patchpool/descriptors/trunk.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/photos/inventory.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/dvc.py
        - pipeline/patchpool/project/extraction.py
        - pipeline/patchpool/project/history.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/activations.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/images.py
        - pipeline/patchpool/stored/ragged.py
        - pipeline/patchpool/stored/weights.py
      outs:
        - data/descriptors/${key}.zarr

  dictionaries:
    foreach: ${dictionaries}
    do:
      cmd: patchpool-stage stages/dictionaries.py
      params:
        - dictionaries.${key}
      deps:
        - data/split/split.zarr
        - data/descriptors/${item.descriptors}.zarr
        - stages/dictionaries.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/descriptors/refine.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/dictionary/gmm.py
        - pipeline/patchpool/dictionary/kmeans.py
        - pipeline/patchpool/dictionary/nearest.py
        - pipeline/patchpool/dictionary/words.py
        - pipeline/patchpool/encoding/normalise.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/reduction/pca.py
        - pipeline/patchpool/settings/dictionaries.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/ragged.py
        - pipeline/patchpool/stored/splits.py
      outs:
        - data/dictionaries/${key}.zarr

  codes:
    foreach: ${codes}
    do:
      cmd: patchpool-stage stages/codes.py
      params:
        - codes.${key}
      deps:
        - data/descriptors/${item.descriptors}.zarr
        - data/dictionaries/${item.dictionary}.zarr
        - stages/codes.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/descriptors/refine.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/dictionary/gmm.py
        - pipeline/patchpool/dictionary/kmeans.py
        - pipeline/patchpool/dictionary/nearest.py
        - pipeline/patchpool/dictionary/words.py
        - pipeline/patchpool/encoding/lsac.py
        - pipeline/patchpool/encoding/normalise.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/reduction/pca.py
        - pipeline/patchpool/settings/codes.py
        - pipeline/patchpool/settings/dictionaries.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/ragged.py
      outs:
        - data/codes/${key}.zarr

  regions:
    foreach: ${regions}
    do:
      cmd: patchpool-stage stages/regions.py
      params:
        - regions.${key}
      deps:
        - data/split/split.zarr
        - data/codes/${item.codes}.zarr
        - stages/regions.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/encoding/regions.py
        - pipeline/patchpool/encoding/trees.py
        - pipeline/patchpool/encoding/windows.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/regions.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/ragged.py
        - pipeline/patchpool/stored/splits.py
      outs:
        - data/regions/${key}.zarr

  pooled:
    foreach: ${pooled}
    do:
      cmd: patchpool-stage stages/pooled.py
      params:
        - pooled.${key}
      deps:
        - data/codes/${item.codes}.zarr
        - data/regions/${item.regions}.zarr
        - stages/pooled.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/encoding/normalise.py
        - pipeline/patchpool/encoding/pooling.py
        - pipeline/patchpool/encoding/regions.py
        - pipeline/patchpool/encoding/trees.py
        - pipeline/patchpool/encoding/windows.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/pooled.py
        - pipeline/patchpool/settings/regions.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/ragged.py
        - pipeline/patchpool/stored/vectors.py
      outs:
        - data/vectors/${key}.zarr

  aggregates:
    foreach: ${aggregates}
    do:
      cmd: patchpool-stage stages/aggregates.py
      params:
        - aggregates.${key}
      deps:
        - data/descriptors/${item.descriptors}.zarr
        - data/dictionaries/${item.dictionary}.zarr
        - stages/aggregates.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/descriptors/refine.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/dictionary/gmm.py
        - pipeline/patchpool/dictionary/kmeans.py
        - pipeline/patchpool/dictionary/nearest.py
        - pipeline/patchpool/dictionary/words.py
        - pipeline/patchpool/encoding/aggregate.py
        - pipeline/patchpool/encoding/fisher.py
        - pipeline/patchpool/encoding/normalise.py
        - pipeline/patchpool/encoding/vlad.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/reduction/pca.py
        - pipeline/patchpool/settings/aggregates.py
        - pipeline/patchpool/settings/dictionaries.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/ragged.py
        - pipeline/patchpool/stored/vectors.py
      outs:
        - data/vectors/${key}.zarr

  summaries:
    foreach: ${summaries}
    do:
      cmd: patchpool-stage stages/summaries.py
      params:
        - summaries.${key}
      deps:
        - data/descriptors/${item.descriptors}.zarr
        - stages/summaries.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/encoding/normalise.py
        - pipeline/patchpool/encoding/summary.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/summaries.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/ragged.py
        - pipeline/patchpool/stored/vectors.py
      outs:
        - data/vectors/${key}.zarr

  fusions:
    foreach: ${fusions}
    do:
      cmd: patchpool-stage stages/fusions.py
      params:
        - fusions.${key}
      deps:
        - data/split/split.zarr
        - data/vectors/${item.vectors}.zarr
        - data/vectors/${item.other}.zarr
        - stages/fusions.py
        - pipeline/patchpool/classifier.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/fusion.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/linear/lda.py
        - pipeline/patchpool/linear/problem.py
        - pipeline/patchpool/linear/svm.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/classifiers.py
        - pipeline/patchpool/settings/fusions.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/splits.py
        - pipeline/patchpool/stored/vectors.py
      outs:
        - data/vectors/${key}.zarr

  reductions:
    foreach: ${reductions}
    do:
      cmd: patchpool-stage stages/reductions.py
      params:
        - reductions.${key}
      deps:
        - data/split/split.zarr
        - data/vectors/${item.vectors}.zarr
        - stages/reductions.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/encoding/normalise.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/reduction/mutual_information.py
        - pipeline/patchpool/reduction/reducer.py
        - pipeline/patchpool/reduction/tensor_sketch.py
        - pipeline/patchpool/settings/reductions.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/splits.py
        - pipeline/patchpool/stored/vectors.py
      outs:
        - data/vectors/${key}.zarr

  classifiers:
    foreach: ${classifiers}
    do:
      cmd: patchpool-stage stages/classifiers.py
      params:
        - classifiers.${key}
      deps:
        - data/split/split.zarr
        - data/dataset/labels.zarr
        - data/vectors/${item.vectors}.zarr
        - stages/classifiers.py
        - pipeline/patchpool/classifier.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/datasets/splits.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/linear/lda.py
        - pipeline/patchpool/linear/problem.py
        - pipeline/patchpool/linear/svm.py
        - pipeline/patchpool/metrics.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/results.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/settings/classifiers.py
        - pipeline/patchpool/settings/split.py
        - pipeline/patchpool/settings/values.py
        - pipeline/patchpool/spreadsheet.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/labels.py
        - pipeline/patchpool/stored/splits.py
        - pipeline/patchpool/stored/vectors.py
      outs:
        - data/classifiers/${key}.zarr
        - data/findings/classifiers/${key}.zarr
      metrics:
        - results/${key}/metrics.json:
            cache: false
      plots:
        - results/${key}/classes.csv:
            cache: false
            template: bar_horizontal
            x: recall
            y: class
        - results/${key}/predictions.csv:
            template: confusion
            x: predicted
            y: label

  words:
    foreach: ${regions}
    do:
      cmd: patchpool-stage stages/words.py
      deps:
        - data/dataset/images.zarr
        - data/split/split.zarr
        - data/codes/${item.codes}.zarr
        - data/regions/${key}.zarr
        - stages/words.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/encoding/normalise.py
        - pipeline/patchpool/encoding/pooling.py
        - pipeline/patchpool/encoding/regions.py
        - pipeline/patchpool/encoding/trees.py
        - pipeline/patchpool/encoding/windows.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/reduction/mutual_information.py
        - pipeline/patchpool/report/words.py
        - pipeline/patchpool/settings/pooled.py
        - pipeline/patchpool/settings/regions.py
        - pipeline/patchpool/steps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/fitted.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/images.py
        - pipeline/patchpool/stored/ragged.py
        - pipeline/patchpool/stored/splits.py
      outs:
        - data/findings/words/${key}.zarr

  maps:
    foreach: ${activations}
    do:
      cmd: patchpool-stage stages/maps.py
      deps:
        - data/dataset/images.zarr
        - data/descriptors/${key}.zarr
        - stages/maps.py
        - pipeline/patchpool/compiling.py
        - pipeline/patchpool/descriptors/refine.py
        - pipeline/patchpool/devices.py
        - pipeline/patchpool/errors.py
        - pipeline/patchpool/grids.py
        - pipeline/patchpool/halves.py
        - pipeline/patchpool/parallel.py
        - pipeline/patchpool/progress.py
        - pipeline/patchpool/project/stage.py
        - pipeline/patchpool/report/heat.py
        - pipeline/patchpool/report/maps.py
        - pipeline/patchpool/store.py
        - pipeline/patchpool/stored/grids.py
        - pipeline/patchpool/stored/images.py
        - pipeline/patchpool/stored/ragged.py
      outs:
        - data/findings/maps/${key}.zarr

  report:
    cmd: patchpool-stage stages/report.py
    params:
      - classifiers
    deps:
      - data/dataset/images.zarr
      - data/dataset/labels.zarr
      - data/split/split.zarr
      - data/findings
      - stages/report.py
      - pipeline/patchpool/datasets/colours.py
      - pipeline/patchpool/datasets/decode.py
      - pipeline/patchpool/datasets/files.py
      - pipeline/patchpool/datasets/levels.py
      - pipeline/patchpool/datasets/names.py
      - pipeline/patchpool/datasets/rasters.py
      - pipeline/patchpool/datasets/splits.py
      - pipeline/patchpool/errors.py
      - pipeline/patchpool/metrics.py
      - pipeline/patchpool/parallel.py
      - pipeline/patchpool/photos/inventory.py
      - pipeline/patchpool/progress.py
      - pipeline/patchpool/project/dvc.py
      - pipeline/patchpool/project/history.py
      - pipeline/patchpool/project/results.py
      - pipeline/patchpool/project/stage.py
      - pipeline/patchpool/report/contents.py
      - pipeline/patchpool/report/drawing.py
      - pipeline/patchpool/report/page.py
      - pipeline/patchpool/report/uncertainty.py
      - pipeline/patchpool/settings/split.py
      - pipeline/patchpool/settings/values.py
      - pipeline/patchpool/spreadsheet.py
      - pipeline/patchpool/steps.py
      - pipeline/patchpool/store.py
      - pipeline/patchpool/stored/images.py
      - pipeline/patchpool/stored/labels.py
      - pipeline/patchpool/stored/ragged.py
      - pipeline/patchpool/stored/splits.py
      - pipeline/patchpool/report/page.css.j2
      - pipeline/patchpool/report/page.html.j2
      - pipeline/patchpool/report/page.js.j2
    outs:
      - results/report.html
