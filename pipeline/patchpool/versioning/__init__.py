"""All that knows the insides of git and DVC."""
