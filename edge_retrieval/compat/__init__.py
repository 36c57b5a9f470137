"""The interfaces that astronomy programs already speak: solve-field, ASTAP and the telescope protocols."""
