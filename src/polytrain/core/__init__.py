"""Protocols, errors and the helpers that every other layer shares."""
