"""The HTTP service: Comity's own API, Perspective's, and a page to try them on."""
