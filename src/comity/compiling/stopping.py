"""Lets other threads know that a command was told to stop, which Python tells only the main thread."""

import threading

requested = threading.Event()
