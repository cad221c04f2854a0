"""Encoding items and fine-tuning encoders, here or on Modal, and where both are kept."""
