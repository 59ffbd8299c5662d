activations:
  plain:                      # What a linear probe sees: the central square, at 224 pixels.
    backbone: vit_small_patch14_dinov2.lvd142m
    weights: published
    size: 224
    framing: crop
    layer: -2
    token_layer: -1
    channels: 0               # Keep no patches, only the class token.
  close:
    backbone: vit_small_patch14_dinov2.lvd142m  # Larger: vit_base_patch14_dinov2.lvd142m.
    weights: published
    size: 224                 # A first look at the whole photo...
    framing: near
    closer: [280]             # ...and a second, larger one at what the network attended to.
    mirror_closer: true       # Mirrored, it tells more that is new.
    layer: -2                 # Patches from the last block but one...
    token_layer: -1           # ...the class token and its attention from the last.
    channels: 128             # Keep this many mixtures of each patch's values...
    bits: 4                   # ...in about this many bits each...
    salience: true            # ...and how much attention the patch got.

summaries:
  probe: {descriptors: plain, pooling: token}
  tokens:
    descriptors: close
    pooling: token
    grids: [0, 1, 1]          # Both looks, the closer one counted twice...
    apart: true               # ...side by side, so that the first can answer alone.
  patches: {descriptors: close, pooling: covariance, apart: true}

fusions:
  best:                       # Tokens tell objects apart; patches, textures, scenes and flaws.
    vectors: tokens
    other: patches
    standardise: true
    share: auto               # Cross-validated within the training images...
    judge: lda                # ...with the classifier's own method.

classifiers:                  # Each writes to results/NAME/.
  probe:
    vectors: probe
    C: auto                   # A number, or auto: cross-validated within the training images.
    unlabelled: ignore        # It stays a plain baseline.
  best:
    vectors: best
    method: lda               # Linear discriminant analysis. The default is svm.
    C: scaled                 # The more training images, the smaller.
    sure: 0.98                # How often answers that are called sure must be right.
