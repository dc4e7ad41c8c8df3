"""Benchmarks of pylinclf: a comparison with its peers, and an asv suite."""
