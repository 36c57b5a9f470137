"""Recognise posters, covers, paintings and buildings: features, an inverted file, poses, and a dense check."""
