"""What a picture looks like: short codes from an image network, searched by Hamming distance."""

# The key in the meta of a pack that has codes, and the prefix of their arrays.
LEARNED = "learned"
