"""Cross-validated accuracy beside the peers. docs/accuracy.md gives the method."""
