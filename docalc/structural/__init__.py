"""Structural causal models: their equations, and the three steps that answer a counterfactual."""
