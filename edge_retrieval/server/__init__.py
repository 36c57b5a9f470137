"""The camera app, and the HTTP API under it."""
