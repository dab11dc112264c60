"""Estimates of formulas in covariances, as linear models give them."""
