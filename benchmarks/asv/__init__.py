"""The asv suite: quick benchmarks on synthetic data, for tracking changes over time."""
