"""Benchmarks of pylinclf: a comparison with its peers, and an asv suite."""

import os

# These override OpenBLAS's own choice of code, which slows the peers. It reads them on import.
for variable in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
    os.environ.pop(variable, None)
