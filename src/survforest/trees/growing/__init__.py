"""From a table to trees: order and rank the rows, then split node after node."""
