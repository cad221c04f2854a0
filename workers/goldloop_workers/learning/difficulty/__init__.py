"""How hard the labelled items are, and whether the learner can fit them."""
