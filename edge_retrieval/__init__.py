"""Recognise posters, buildings and star fields offline."""

__version__ = "0.1.0"
