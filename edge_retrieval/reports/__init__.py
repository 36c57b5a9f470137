"""Answers as JSON and as text, for every front end."""
