"""The estimators, all with one protocol."""
