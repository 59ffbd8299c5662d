sift:
  shape:
    patch: 24                 # The side of a patch, in pixels.
    step: 4                   # The distance between patches. 8 is four times as quick.
    root: true
    bits: 3                   # Of each value. 8 takes over three times the disk, and gains nothing.
    scales: [1, 0.71, 0.5, 0.35]
  colour:
    measure: colours
    scales: [1, 0.5]

dictionaries:                 # `coordinates` appends each patch's place; descriptors are 512 long.
  mixture: {descriptors: shape, method: gmm, words: 256, pca: 80, coordinates: 1500, samples: 300000}
  centres: {descriptors: shape, words: 512, pca: 80, coordinates: 400}
  words: {descriptors: shape, words: 1024, unit_length: true}
  colours: {descriptors: colour, method: gmm, words: 64, pca: 32, coordinates: 200}

aggregates:
  fisher: {descriptors: shape, dictionary: mixture, encoding: fisher, balance: true}
  vlad: {descriptors: shape, dictionary: centres, encoding: vlad}
  colour: {descriptors: colour, dictionary: colours, encoding: fisher, balance: true}

codes:
  lsac: {descriptors: shape, dictionary: words}

regions:
  trees: {codes: lsac, windows: [6(3)x6(3)]}

pooled:
  regions: {codes: lsac, regions: trees}

fusions:                      # Each part's share is cross-validated within the training images.
  shapes: {vectors: fisher, other: vlad}
  coloured: {vectors: shapes, other: colour}
  best: {vectors: coloured, other: regions}

classifiers:                  # Each writes results/NAME/metrics.json.
  best:
    vectors: best
    C: 10                     # A number, or auto: cross-validated within the training images.
