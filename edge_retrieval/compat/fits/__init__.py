"""FITS as the stand-ins exchange it with their callers."""
