"""One reader for each checkpoint format. Each lists tensors and reads none of them."""
