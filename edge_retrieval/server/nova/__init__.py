"""The API of nova.astrometry.net, for the programs that solve through it. docs/nova.md describes it."""
