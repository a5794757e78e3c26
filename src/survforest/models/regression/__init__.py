"""Cox's model and the parametric models."""
