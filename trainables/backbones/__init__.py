"""Encoders from timm, and the networks built on them."""
