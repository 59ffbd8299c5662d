"""Finding, decoding and splitting images."""
