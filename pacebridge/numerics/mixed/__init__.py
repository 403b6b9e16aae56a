"""Linear mixed models, by REML or maximum likelihood.

    y = Xβ + ΣZₜbₜ + ε,   bₜ ~ N(0, Gₜ) for each level of term t's factor,   ε ~ N(0, σ²)

The covariance of y is linear in φ, which lists σ² and the lower triangle of each Gₜ: V = ΣφᵣBᵣ.

blocks.py      reduces the rows to a few numbers for each level of one factor
likelihood.py  gives −2ℓ and its derivatives from those
search.py      finds the best φ, which may be singular
fit_mixed.py   the whole fit, with Satterthwaite's degrees of freedom
cr2.py         cluster-robust errors
simulation.py  new outcomes from a fit, with lme4's draws

Two special cases have solvers of their own, which are tens of times as fast at them:

one_way.py     one random intercept, for a thousand responses at once, as a bootstrap needs
growth/        two nested levels, with a residual variance for each biomarker
"""
