"""Model comparison and external validation."""
