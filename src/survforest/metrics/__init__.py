"""Scores for predictions from any package."""
