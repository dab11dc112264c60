"""Identification in a graph whose edges are absent in some contexts."""
