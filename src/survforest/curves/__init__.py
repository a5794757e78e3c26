"""Risk sets and the step curves made from them."""
