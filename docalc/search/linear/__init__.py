"""Identification in linear models."""
