"""Visual words: k-means centres and Gaussian mixtures."""
