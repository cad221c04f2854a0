"""The learner for labelled stretches of a text."""
