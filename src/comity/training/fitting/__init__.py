"""The training loop, its checkpoints, and distillation."""
