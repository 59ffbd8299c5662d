activations:
  conv:
    backbone: vgg16.tv_in1k   # Any timm model, or alexnet.
    weights: published        # Or the name of a file in data/weights/.
    size: null                # null: each image's own size.
    scales: [1]
    flip: false               # true: train on mirror images too, and average the test scores.

dictionaries:
  words:
    descriptors: conv
    method: gmm               # k-means for VLAD, then a Gaussian mixture for Fisher vectors.
    words: 64
    pool_sizes: [1]           # [1, 2, 3, 4, 5, 6]: multi-pooling.
    weighting: none           # descriptors: weight each by the activation map.

aggregates:
  fisher: {descriptors: conv, dictionary: words, encoding: fisher}
  vlad: {descriptors: conv, dictionary: words, encoding: vlad}
  vlad_fv: {descriptors: conv, dictionary: words, encoding: vlad_fv}

reductions:
  compact:
    vectors: vlad_fv
    sketch: 12288             # Tensor Sketch to this length...
    shares: [5, 1]            # ...most of it for VLAD, the rest for Fisher...
    balance: true             # ...with every word counting alike...
    select: 4096              # ...then keep the values that say most about the class.

classifiers:                  # Each writes results/NAME/metrics.json. C may also be auto.
  fisher: {vectors: fisher, C: 1, recalibrate: true}
  vlad: {vectors: vlad, C: 1, recalibrate: true}
  vlad_fv: {vectors: vlad_fv, C: 1, recalibrate: true}
  compact: {vectors: compact, C: 1, recalibrate: true}
