"""What a step is, and the two places where a graph of steps runs: memory and stores."""
