"""Held-out scores, baselines and the HTML report."""
