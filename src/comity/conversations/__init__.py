"""Chat: the shapes of messages, abuse that is split over several of them, and streamed replies."""
