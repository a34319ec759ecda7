"""Fits the polynomials of interp/stablehlo/kernels/special.py, and prints them with their worst relative error."""

import numpy as np
from scipy import special


def fit(name, t, want, degree, weight):
    """Lawson's iteration: weighted least squares that tends to the minimax polynomial."""
    basis, emphasis = np.vander(t, degree + 1) * weight[:, None], np.ones_like(t)
    for _ in range(200):
        root = np.sqrt(emphasis)
        coefficients = np.linalg.lstsq(basis * root[:, None], want * weight * root)[0]
        error = np.abs(basis @ coefficients - want * weight)
        emphasis *= error / error.mean() + 1e-3
        emphasis /= emphasis.mean()
    print(f"{name} = ({', '.join(f'{c:.9g}' for c in coefficients)})  # {error.max():.1e}")


x = np.linspace(1e-4, 4, 2000)
tail = special.erfc(x)
argument = 0.5 * np.log((2 - tail) / tail)
fit("_ERF", x * x, argument / x, 6, x * np.maximum(tail * (2 - tail), 1e-6) / special.erf(x))

x = np.linspace(0, 10.1, 2000)
t = 2.5 / (x + 2.5)
fit("_ERFC", t - 0.5, special.erfcx(x) / t, 8, t / special.erfcx(x))

for name, low, high, degree, variable in [
    ("_ERF_INV_CENTRE", 1e-6, 5, 8, lambda w: w - 2.5),
    ("_ERF_INV_TAIL", 5, 16.2, 8, lambda w: np.sqrt(w) - 3),
]:
    w = np.linspace(low, high, 2000)
    x = np.sqrt(-np.expm1(-w))
    fit(name, variable(w), special.erfinv(x) / x, degree, x / special.erfinv(x))
