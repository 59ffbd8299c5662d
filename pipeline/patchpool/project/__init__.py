"""The DVC side: creating a project, running its stages and reading their results."""
