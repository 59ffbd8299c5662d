# Every row of Zhang et al.'s Tables 1 to 4. For a frozen backbone, empty `finetune` to {} and set
# the activations' `weights` to published.

finetune:
  bcnn: {backbone: vgg16.tv_in1k, weights: published, size: 448, head_epochs: 60, epochs: 60}

activations:
  single:
    backbone: vgg16.tv_in1k
    weights: bcnn.safetensors
    size: 448                 # null: each image's own size.
    flip: true
  pyramid:
    backbone: vgg16.tv_in1k
    weights: bcnn.safetensors
    size: 448
    flip: true
    scales: [0.5, 0.75, 1, 1.25, 1.5, 1.75]

dictionaries:                 # 64 words each. Refinements apply to learning and encoding alike.
  plain:
    descriptors: single
    method: gmm
  pyramid:
    descriptors: pyramid
    method: gmm
  multi_pooled:
    descriptors: single
    method: gmm
    pool_sizes: [1, 2, 3, 4, 5, 6]
  multi_pooled_pyramid:
    descriptors: pyramid
    method: gmm
    pool_sizes: [1, 2, 3, 4, 5, 6]
  weighted:
    descriptors: single
    method: gmm
    weighting: descriptors
  full:
    descriptors: pyramid
    method: gmm
    pool_sizes: [1, 2, 3, 4, 5, 6]
    weighting: descriptors
  pca:
    descriptors: pyramid
    method: gmm
    pool_sizes: [1, 2, 3, 4, 5, 6]
    weighting: descriptors
    pca: 24

aggregates:
  fisher: {descriptors: single, dictionary: plain, encoding: fisher}
  vlad: {descriptors: single, dictionary: plain, encoding: vlad}
  vlad_fv: {descriptors: single, dictionary: plain, encoding: vlad_fv}
  pyramid: {descriptors: pyramid, dictionary: pyramid}
  multi_pooled: {descriptors: single, dictionary: multi_pooled}
  multi_pooled_pyramid: {descriptors: pyramid, dictionary: multi_pooled_pyramid}
  weighted: {descriptors: single, dictionary: weighted}
  full: {descriptors: pyramid, dictionary: full}
  pca: {descriptors: pyramid, dictionary: pca}

reductions:
  sketch: {vectors: full, sketch: 12288}
  mi_short: {vectors: full, select: 4096}
  mi_long: {vectors: full, select: 69992}
  compact: {vectors: sketch, select: 4096}

classifiers:
  # Table 1: encodings
  fisher: {vectors: fisher, C: 1, recalibrate: true}
  vlad: {vectors: vlad, C: 1, recalibrate: true}
  vlad_fv: {vectors: vlad_fv, C: 1, recalibrate: true}
  # Table 2: scales
  pyramid: {vectors: pyramid, C: 1, recalibrate: true}
  multi_pooled: {vectors: multi_pooled, C: 1, recalibrate: true}
  multi_pooled_pyramid: {vectors: multi_pooled_pyramid, C: 1, recalibrate: true}
  # Table 3: weighting
  weighted: {vectors: weighted, C: 1, recalibrate: true}
  full: {vectors: full, C: 1, recalibrate: true}
  # Table 4: reductions
  sketch: {vectors: sketch, C: 1, recalibrate: true}
  mi_short: {vectors: mi_short, C: 1, recalibrate: true}
  mi_long: {vectors: mi_long, C: 1, recalibrate: true}
  compact: {vectors: compact, C: 1, recalibrate: true}
  pca: {vectors: pca, C: 1, recalibrate: true}
