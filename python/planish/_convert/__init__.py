"""`planish convert`: model checkpoints from one number format to another."""
