"""The model file and PMML."""
