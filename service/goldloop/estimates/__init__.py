"""What a test sample says of a model, now and with more labels. Arrays in, estimates out.

`counts` [n, 3] are each test item's marks that are right, predicted and true. `weights` [n] are
how many of the pool's items each stands for. `exact` says that the metric is accuracy.
"""
