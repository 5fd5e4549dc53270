"""The teacher: a large encoder that is fine-tuned on every labelled set, and labels text for students."""
