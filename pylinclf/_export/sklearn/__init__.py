"""Our fitted models as scikit-learn's own, for tools and servers that know only those."""
