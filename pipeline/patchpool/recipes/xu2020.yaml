# Xu et al.'s baseline, their best window, the single levels of Table 1 and the
# combinations of Table 4.

sift:
  dense:
    patch: 16                 # The side of a patch, in pixels.
    step: 8                   # The distance between patches.
    root: false               # true: RootSIFT.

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

regions:                      # Windows are width(step) x height(step), in patches.
  pyramid: {codes: lsac, cuts: fixed, depth: 6}
  best_window: {codes: lsac, windows: [5x5]}
  a: {codes: lsac, windows: [1x1], depth: 6}
  b: {codes: lsac, windows: [4(2)x4(2)], depth: 5}
  c: {codes: lsac, windows: [4(2)x1], depth: 5}
  d: {codes: lsac, windows: [1x4(2)], depth: 5}
  e: {codes: lsac, windows: [1x1, 4(2)x4(2)], depth: 5}
  f: {codes: lsac, windows: [4(2)x4(2), 4(2)x1, 1x4(2)], depth: 5}

pooled:
  spm: {codes: lsac, regions: pyramid, levels: [0, 2, 4]}
  regions: {codes: lsac, regions: best_window, levels: [0, 2, 4]}
  spm_level0: {codes: lsac, regions: pyramid, levels: [0]}
  spm_level2: {codes: lsac, regions: pyramid, levels: [2]}
  spm_level4: {codes: lsac, regions: pyramid, levels: [4]}
  spm_level6: {codes: lsac, regions: pyramid, levels: [6]}
  level1: {codes: lsac, regions: a, levels: [1]}
  level2: {codes: lsac, regions: a, levels: [2]}
  level3: {codes: lsac, regions: a, levels: [3]}
  level4: {codes: lsac, regions: a, levels: [4]}
  level5: {codes: lsac, regions: a, levels: [5]}
  level6: {codes: lsac, regions: a, levels: [6]}
  a_l1: {codes: lsac, regions: a, levels: [0, 2, 4]}
  a_l2: {codes: lsac, regions: a, levels: [1, 3, 5]}
  a_l3: {codes: lsac, regions: a, levels: [0, 1, 2, 3, 4, 5]}
  b_l1: {codes: lsac, regions: b, levels: [0, 2, 4]}
  b_l2: {codes: lsac, regions: b, levels: [1, 3, 5]}
  b_l3: {codes: lsac, regions: b, levels: [0, 1, 2, 3, 4, 5]}
  c_l1: {codes: lsac, regions: c, levels: [0, 2, 4]}
  c_l2: {codes: lsac, regions: c, levels: [1, 3, 5]}
  c_l3: {codes: lsac, regions: c, levels: [0, 1, 2, 3, 4, 5]}
  d_l1: {codes: lsac, regions: d, levels: [0, 2, 4]}
  d_l2: {codes: lsac, regions: d, levels: [1, 3, 5]}
  d_l3: {codes: lsac, regions: d, levels: [0, 1, 2, 3, 4, 5]}
  e_l1: {codes: lsac, regions: e, levels: [0, 2, 4]}
  e_l2: {codes: lsac, regions: e, levels: [1, 3, 5]}
  e_l3: {codes: lsac, regions: e, levels: [0, 1, 2, 3, 4, 5]}
  f_l1: {codes: lsac, regions: f, levels: [0, 2, 4]}
  f_l2: {codes: lsac, regions: f, levels: [1, 3, 5]}
  f_l3: {codes: lsac, regions: f, levels: [0, 1, 2, 3, 4, 5]}

classifiers:                  # The paper gives no C, so it is cross-validated within the training images.
  spm: {vectors: spm, C: auto}
  regions: {vectors: regions, C: auto}
  spm_level0: {vectors: spm_level0, C: auto}
  spm_level2: {vectors: spm_level2, C: auto}
  spm_level4: {vectors: spm_level4, C: auto}
  spm_level6: {vectors: spm_level6, C: auto}
  level1: {vectors: level1, C: auto}
  level2: {vectors: level2, C: auto}
  level3: {vectors: level3, C: auto}
  level4: {vectors: level4, C: auto}
  level5: {vectors: level5, C: auto}
  level6: {vectors: level6, C: auto}
  a_l1: {vectors: a_l1, C: auto}
  a_l2: {vectors: a_l2, C: auto}
  a_l3: {vectors: a_l3, C: auto}
  b_l1: {vectors: b_l1, C: auto}
  b_l2: {vectors: b_l2, C: auto}
  b_l3: {vectors: b_l3, C: auto}
  c_l1: {vectors: c_l1, C: auto}
  c_l2: {vectors: c_l2, C: auto}
  c_l3: {vectors: c_l3, C: auto}
  d_l1: {vectors: d_l1, C: auto}
  d_l2: {vectors: d_l2, C: auto}
  d_l3: {vectors: d_l3, C: auto}
  e_l1: {vectors: e_l1, C: auto}
  e_l2: {vectors: e_l2, C: auto}
  e_l3: {vectors: e_l3, C: auto}
  f_l1: {vectors: f_l1, C: auto}
  f_l2: {vectors: f_l2, C: auto}
  f_l3: {vectors: f_l3, C: auto}
