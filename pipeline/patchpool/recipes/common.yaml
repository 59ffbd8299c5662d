# Change a value and run `dvc repro`: only what depends on it is computed again. Each section maps
# names of your choice to entries, and an entry names the entries that it reads.

dataset:
  path: data/images           # A folder for each class, with or without train/ and test/ above.
  labels: null                # null: a table in it if there is one, or else its folders' names.
  layout: folders             # Or a benchmark's own.
  max_side: 640               # Larger photos are scaled down to this.
  skip_broken: false          # true: leave out unreadable images instead of stopping.

split:
  folds: 5                    # Each labelled photo is tested once, unless the data has a split.
  train_per_class: null       # A number: draw this many to train on, in place of the above...
  test_per_class: null        # ...test on this many, or with null on all the rest...
  repeats: 1                  # ...and give the mean over this many draws.
  copies: near                # Re-saved, resized or turned copies stay together. Or: exact.
  seed: 0
