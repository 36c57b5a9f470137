"""Targets whose keypoints all look alike, known by how their marks are arranged."""
