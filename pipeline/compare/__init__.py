"""Tunes and cross-validates each optimizer on one budget, and says what the errors support."""
