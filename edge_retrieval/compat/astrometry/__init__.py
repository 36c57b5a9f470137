"""Stand-ins for the programs of Astrometry.net. Pixels count from 1, in the order in which they are stored."""
