"""Formulas: from text to expressions, from those to terms, and their values on a table."""
