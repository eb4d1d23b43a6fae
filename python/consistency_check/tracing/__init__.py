"""Records what a PyTorch function does, as a graph of the checker's own operators."""
