"""How kernels are compiled and run: the only place that knows Numba's insides."""
