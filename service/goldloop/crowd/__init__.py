"""Whoever answers, be it a person, a rule or the model, and how well."""
