"""The compiler: the only package that imports Numba or llvmlite."""
