"""Fast, exact linear and kernel classifiers."""
