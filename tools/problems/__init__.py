"""The parts of random_problems.py. The checks use only pylinclf's public interface.

A claim is refuted only if it is wrong by more than float64 rounding can explain. The allowances
rest on one bound: a sum of m rounded terms, in any order, is off by at most m u times the sum of
their magnitudes. EPSILON is 2 u, so m EPSILON covers both pylinclf's arithmetic and the check's.
"""
