"""Identification in MAGs and PAGs."""
