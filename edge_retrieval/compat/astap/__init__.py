"""The stand-in for ASTAP. Pixels count from 1; row 1 is the first of a FITS file, and the bottom of any other."""
