"""The network of "DensePose From WiFi" and its image teacher. They need PyTorch to run."""
