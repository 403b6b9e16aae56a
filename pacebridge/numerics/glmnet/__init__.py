"""glmnet's Gaussian elastic net, fitted to many subsets of one data set.

problem            the objective, and what glmnet computes anew for each subset
paths              the grid of λ, where a path ends, and the cross-validation error
cyclic             glmnet's own algorithm, which stops short of the optimum
exact              the optimum, by whichever of these suits the problem:
  lanczos            ridge, along a whole path
  dual               models with many non-zero weights
  primal             sparse models, from `gram`, `elimination` and `quadratic`
factor             a Cholesky factor, in either precision
partial            a Cholesky factor that is updated in place, by the loops of `triangular`
sweeps             coordinate descent, compiled
products           products with Z, compiled
"""
