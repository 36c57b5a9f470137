"""Targets whose keypoints all look alike, known by how their marks are arranged."""

# A pack that has patterns has this array.
TABLE = "patterns.table"
