"""What a training step would cost on a GPU, from XLA's compiler alone."""
