"""The solvers that are Python because they call LAPACK, and the drivers of those in C++."""
