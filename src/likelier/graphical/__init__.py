"""Bayesian networks and Markov random fields. Both are sets of factors, and share all inference."""
