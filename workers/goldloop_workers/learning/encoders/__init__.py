"""Pretrained encoders of whole texts and of images."""
