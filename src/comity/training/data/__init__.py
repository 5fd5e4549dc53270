"""What training reads: sources, examples, augmentation and word vectors."""
