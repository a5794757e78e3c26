"""From trees to predictions: route rows to their leaves, then combine the leaves."""
