# A stage for each entry of params.yaml. It runs again when its parameters, its inputs or its
# revision change. Add stages of your own anywhere: `patchpool upgrade` rewrites only those whose
# command is patchpool-stage.

vars:
  - sample: {}
    downloads: {}
    sift: {}
    finetune: {}
    activations: {}
    dictionaries: {}
    codes: {}
    regions: {}
    pooled: {}
    aggregates: {}
    summaries: {}
    fusions: {}
    reductions: {}
    classifiers: {}

stages:
  sample:
    foreach: ${sample}
    do:
      cmd: patchpool-stage sample --revision 1
      params: ['sample.${key}']
      deps: [data/sample/.gitignore]
      outs: ['data/sample/${key}']

  downloads:
    foreach: ${downloads}
    do:
      cmd: patchpool-stage downloads --revision 1
      params: ['downloads.${key}']
      deps: [data/downloads/.gitignore]
      outs: ['data/downloads/${key}']

  photos:
    cmd: patchpool-stage photos --revision 1
    deps: [data/sample, data/downloads]
    outs:
      - data/dataset/photos.stamp:
          cache: false
          persist: true
    always_changed: true

  dataset:
    cmd: patchpool-stage dataset --revision 3
    params: [dataset]
    deps: [data/dataset/photos.stamp]
    outs: [data/dataset/images.zarr, data/dataset/files.zarr]

  labels:
    cmd: patchpool-stage labels --revision 1
    deps: [data/dataset/files.zarr, reviewed.csv]
    outs: [data/dataset/labels.zarr]

  split:
    cmd: patchpool-stage split --revision 3
    params: [split]
    deps: [data/dataset/images.zarr, data/dataset/labels.zarr]
    outs: [data/split/split.zarr]

  sift:
    foreach: ${sift}
    do:
      cmd: patchpool-stage sift --revision 1
      params: ['sift.${key}']
      deps: [data/dataset/images.zarr]
      outs: ['data/descriptors/${key}.zarr']

  finetune:
    foreach: ${finetune}
    do:
      cmd: patchpool-stage finetune --revision 1
      params: ['finetune.${key}']
      deps: [data/dataset/images.zarr, data/split/split.zarr, 'data/weights/${item.weights}']
      outs: ['data/weights/${key}.safetensors']
      plots:
        - results/${key}/epochs.csv:
            cache: false
            x: epoch
            y: held_out_loss

  activations:
    foreach: ${activations}
    do:
      cmd: patchpool-stage activations --revision 2
      params: ['activations.${key}']
      deps: [data/dataset/images.zarr, 'data/weights/${item.weights}']
      outs: ['data/descriptors/${key}.zarr']

  dictionaries:
    foreach: ${dictionaries}
    do:
      cmd: patchpool-stage dictionaries --revision 1
      params: ['dictionaries.${key}']
      deps: [data/split/split.zarr, 'data/descriptors/${item.descriptors}.zarr']
      outs: ['data/dictionaries/${key}.zarr']

  codes:
    foreach: ${codes}
    do:
      cmd: patchpool-stage codes --revision 1
      params: ['codes.${key}']
      deps:
        - data/descriptors/${item.descriptors}.zarr
        - data/dictionaries/${item.dictionary}.zarr
      outs: ['data/codes/${key}.zarr']

  regions:
    foreach: ${regions}
    do:
      cmd: patchpool-stage regions --revision 1
      params: ['regions.${key}']
      deps: [data/split/split.zarr, 'data/codes/${item.codes}.zarr']
      outs: ['data/regions/${key}.zarr']

  pooled:
    foreach: ${pooled}
    do:
      cmd: patchpool-stage pooled --revision 1
      params: ['pooled.${key}']
      deps: ['data/codes/${item.codes}.zarr', 'data/regions/${item.regions}.zarr']
      outs: ['data/vectors/${key}.zarr']

  aggregates:
    foreach: ${aggregates}
    do:
      cmd: patchpool-stage aggregates --revision 1
      params: ['aggregates.${key}']
      deps:
        - data/descriptors/${item.descriptors}.zarr
        - data/dictionaries/${item.dictionary}.zarr
      outs: ['data/vectors/${key}.zarr']

  summaries:
    foreach: ${summaries}
    do:
      cmd: patchpool-stage summaries --revision 1
      params: ['summaries.${key}']
      deps: ['data/descriptors/${item.descriptors}.zarr']
      outs: ['data/vectors/${key}.zarr']

  fusions:
    foreach: ${fusions}
    do:
      cmd: patchpool-stage fusions --revision 3
      params: ['fusions.${key}']
      deps:
        - data/split/split.zarr
        - data/vectors/${item.vectors}.zarr
        - data/vectors/${item.other}.zarr
      outs: ['data/vectors/${key}.zarr']

  reductions:
    foreach: ${reductions}
    do:
      cmd: patchpool-stage reductions --revision 1
      params: ['reductions.${key}']
      deps: [data/split/split.zarr, 'data/vectors/${item.vectors}.zarr']
      outs: ['data/vectors/${key}.zarr']

  classifiers:
    foreach: ${classifiers}
    do:
      cmd: patchpool-stage classifiers --revision 3
      params: ['classifiers.${key}']
      deps:
        - data/split/split.zarr
        - data/vectors/${item.vectors}.zarr
        - data/dataset/labels.zarr
      outs:
        - data/classifiers/${key}.zarr
        - data/findings/classifiers/${key}.zarr
        - results/${key}/unlabelled.csv
        - results/${key}/next.csv
        - results/${key}/suspects.csv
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
      cmd: patchpool-stage words --revision 1
      deps:
        - data/dataset/images.zarr
        - data/split/split.zarr
        - data/codes/${item.codes}.zarr
        - data/regions/${key}.zarr
      outs: ['data/findings/words/${key}.zarr']

  maps:
    foreach: ${activations}
    do:
      cmd: patchpool-stage maps --revision 2
      deps: [data/dataset/images.zarr, 'data/descriptors/${key}.zarr']
      outs: ['data/findings/maps/${key}.zarr']

  report:
    cmd: patchpool-stage report --revision 3
    params: [classifiers, dataset.path]
    deps:
      - data/dataset/images.zarr
      - data/dataset/labels.zarr
      - data/split/split.zarr
      - data/findings
    outs: [results/report.html]
