"""The learner for any number of classes an item."""
