"""A project's photos: a folder that DVC never touches, their list in git, and copies in DVC."""
