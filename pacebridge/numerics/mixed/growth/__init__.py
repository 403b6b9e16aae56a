"""REML for polynomial growth curves, with biomarkers nested in participants.

    y = z'(β + θ_i + δ_ik) + ε,   z = (1, t, t²) or (1, t)
    θ_i ~ N(0, G1),   δ_ik ~ N(0, G2),   ε ~ N(0, σ_k²)

i is a participant, k a biomarker, and the pair is a cell. β holds the cohort's coefficients.

cell_summaries.py  reduces the rows to a few numbers for each cell
likelihood.py      gives −2ℓ and its derivatives from those
fit_growth.py      finds the optimum by Newton's method
"""
