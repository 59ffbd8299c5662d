# Both methods on a small synthetic sample. Change a value and run `dvc repro`: only what depends
# on it is computed again. Each section maps names of your choice to entries, and an entry names
# the entries that it reads. docs/parameters.md lists every key.

sample:                       # Generated images, so that the first run needs no data.
  synthetic:
    classes: 6
    per_class: 80
    seed: 0

dataset:
  path: data/sample/synthetic # A folder for each class, with or without train/ and test/ above.
  max_side: 640               # Larger photos are scaled down to this.
  skip_broken: false          # true: leave out unreadable images instead of stopping.

split:
  train_per_class: 40         # null: the folder's own split, or else 70% of each class.
  test_per_class: null        # null: all the rest.
  repeats: 3                  # Results are means over this many drawn splits.
  seed: 0

# Xu et al. 2020: each visual word learns its own pooling regions.

sift:
  dense:
    patch: 16                 # The side of a patch, in pixels.
    step: 4                   # The distance between patches.
    root: true                # RootSIFT.

# Zhang et al. 2017: VLAD-FV of convolutional activations.

activations:
  conv:
    backbone: resnet18.a1_in1k  # Any timm model. The paper's vgg16.tv_in1k is a 550 MB download.
    weights: published        # Or the name of a file in data/weights/.
    layer: layer3             # null: the last one.
    size: 224                 # null: each image's own size.

dictionaries:
  sift_words:
    descriptors: dense
    unit_length: true
    words: 512
  conv_words:
    descriptors: conv
    method: gmm               # k-means, then a Gaussian mixture for Fisher vectors.
    words: 32
    coordinates: 10           # Append each descriptor's place, times this.

codes:
  lsac:
    descriptors: dense
    dictionary: sift_words
    neighbours: 5             # Each descriptor is shared among this many words...
    beta: 10                  # ...in proportion to exp(-beta * distance²).

regions:
  pyramid:
    codes: lsac
    cuts: fixed               # The spatial pyramid, as a baseline.
  trees:
    codes: lsac
    cuts: learned
    windows: [4(2)x4(2)]      # Observation windows: width(step) x height(step), in patches.
    depth: 4

pooled:
  spm:
    codes: lsac
    regions: pyramid
    levels: [0, 2, 4]         # Level n has 2ⁿ regions.
  regions:
    codes: lsac
    regions: trees
    levels: [0, 2, 4]

aggregates:
  vlad_fv:
    descriptors: conv
    dictionary: conv_words
    encoding: vlad_fv         # Or fisher, or vlad.

reductions:
  selected:
    vectors: vlad_fv
    select: 4096              # Keep the values that say most about the class.

classifiers:                  # Each writes results/NAME/metrics.json.
  spm:
    vectors: spm
    C: 1                      # auto: chosen by cross-validation within the training images.
  regions:
    vectors: regions
    C: 1
  vlad_fv:
    vectors: vlad_fv
    C: 1
    recalibrate: true         # Put each SVM's median scores at -1 and +1.
  selected:
    vectors: selected
    C: 1
    recalibrate: true
