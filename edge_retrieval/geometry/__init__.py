"""Searching among points by their shape. Nothing here knows what the points are."""
