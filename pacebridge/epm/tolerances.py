"""How far the engines may differ in the pacemaker's stages."""

from pacebridge.core.tolerance import Tolerance

_CONVERGED = "Both engines iterate until the ages move by less than 1e-12 of their length."
_COVERAGE = Tolerance("*.coverage", 1e-14, "absolute", "The same share, rounded differently.")
_MODEL = (
    Tolerance("samples.*_age|sites.rate|sites.start", 1e-8, "largest", _CONVERGED),
    Tolerance("*.*r_squared|*.*correlation", 1e-9, "absolute", _CONVERGED),
    Tolerance("trends.aic", 1e-7, "mixed", _CONVERGED),
    Tolerance(
        "trends.a|trends.b|trends.c",
        1e-6,
        "mixed",
        "A nearly straight curve leaves its coefficients ill-conditioned.",
    ),
    _COVERAGE,
)
_TESTS = (
    Tolerance(
        "tests.p_value",
        1e-14,
        "log",
        "The engines draw the same permutations, so they count the same number.",
        rows={"test": "permutation"},
    ),
    Tolerance("tests.*statistic", 1e-6, "mixed", "A difference of sums of squares."),
    Tolerance("tests.*p_value", 1e-6, "log", "A difference of sums of squares."),
)

FIT = (
    *_MODEL,
    Tolerance("samples.acceleration", 1e-7, "mixed", _CONVERGED),
    Tolerance("summary.rss*", 1e-10, "relative", "The order of summation, at a flat optimum."),
    Tolerance("summary.mann_kendall_variance", 1e-12, "relative", "The order of summation."),
    *_TESTS,
    Tolerance("permutations.statistic", 1e-6, "mixed", "These fits stop at a step of 1e-6."),
)
PREDICTION = (
    Tolerance("samples.epigenetic_age", 1e-12, "largest", "The order of summation."),
    _COVERAGE,
)
CLOCKS = (
    *_MODEL,
    *_TESTS[1:],
    Tolerance("samples.score|samples.untransformed", 1e-10, "absolute", "The order of summation."),
    Tolerance("comparison.p_value", 1e-8, "log", _CONVERGED),
    Tolerance("sites.weight", 1e-15, "mixed", "R can read a decimal's last bit differently."),
)
