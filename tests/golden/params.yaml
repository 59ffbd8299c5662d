sample:
  synthetic: {classes: 3, per_class: 4, size: 64}
dataset: {path: data/sample/synthetic, max_side: 32}
split: {train_per_class: 3}
sift:
  dense: {step: 6, patch: 12, root: true, flip: true}
finetune:
  tuned: {backbone: test_resnet, weights: tiny.safetensors, layer: conv1.0, size: 64, head_epochs: 2, epochs: 1}
activations:
  conv: {backbone: test_resnet, weights: tiny.safetensors, layer: layer2, size: 64, precision: float32}
dictionaries:
  words: {descriptors: dense, words: 3, method: gmm, unit_length: true, pca: 8, coordinates: 0.1}
codes:
  lsac: {descriptors: dense, dictionary: words, neighbours: 2}
regions:
  trees: {codes: lsac, depth: 2, windows: [2x1]}
pooled:
  regions: {codes: lsac, regions: trees, levels: [0, 2]}
aggregates:
  vlad_fv: {descriptors: dense, dictionary: words}
summaries:
  token: {descriptors: conv}
  covariance: {descriptors: conv, pooling: covariance}
reductions:
  compact: {vectors: vlad_fv, sketch: 60, select: 30}
fusions:
  plain: {vectors: token, other: vlad_fv, judge: lda}
  fused: {vectors: regions, other: compact}
classifiers:
  plain: {vectors: plain, C: auto, method: lda}
  fused: {vectors: fused, C: auto, recalibrate: true}
