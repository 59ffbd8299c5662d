"""Linear classifiers, each solved as a weighted sum of its training vectors."""
