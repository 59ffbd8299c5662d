sift:
  dense:
    patch: 16                 # The side of a patch, in pixels.
    step: 8                   # The distance between patches.
    root: true                # RootSIFT. false: plain SIFT, as in the paper.

dictionaries:
  words:
    descriptors: dense
    unit_length: true
    words: 1024
    samples: 200000           # Descriptors that k-means learns from.

codes:
  lsac:
    descriptors: dense
    dictionary: words
    neighbours: 5             # Each descriptor is shared among this many words...
    beta: 10                  # ...in proportion to exp(-beta * distance²).

regions:
  pyramid:
    codes: lsac
    cuts: fixed               # The spatial pyramid.

pooled:
  spm:
    codes: lsac
    regions: pyramid
    levels: [0, 2, 4]         # Level n has 2ⁿ regions.

classifiers:                  # Each writes results/NAME/metrics.json.
  spm:
    vectors: spm
    C: auto                   # A number, or auto: cross-validated within the training images.
