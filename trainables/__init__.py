"""The one trainable function, the one training loop, and their data, methods and backbones."""
