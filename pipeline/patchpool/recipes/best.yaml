activations:
  plain:                      # What a linear probe sees: the central square, at 224 pixels.
    backbone: vit_small_patch14_dinov2.lvd142m
    weights: published
    size: 224
    framing: crop
  close:
    backbone: vit_small_patch14_dinov2.lvd142m  # Larger: vit_base_patch14_dinov2.lvd142m.
    weights: published
    size: 224                 # A first look at the whole photo...
    framing: keep
    closer: [364]             # ...and a second, larger one at what the network attended to.
    layer: -2                 # Patches from the last block but one...
    token_layer: -1           # ...the class token and its attention from the last.

dictionaries:
  words:
    descriptors: close
    words: 32
    samples: 100000

aggregates:
  patches: {descriptors: close, dictionary: words, encoding: vlad}

summaries:
  probe: {descriptors: plain, pooling: token}
  tokens:
    descriptors: close
    pooling: token
    grids: [0, 1, 1]          # The mean of both looks, the closer one counted twice.

fusions:
  best:                       # Tokens tell objects apart; patches, textures and scenes.
    vectors: tokens
    other: patches
    share: auto               # Cross-validated within the training images...
    judge: lda                # ...with the classifier's own method.

classifiers:                  # Each writes results/NAME/metrics.json.
  probe:
    vectors: probe
    C: auto                   # A number, or auto: cross-validated within the training images.
  best:
    vectors: best
    method: lda               # Linear discriminant analysis. The default is svm.
    C: auto
