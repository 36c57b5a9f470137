"""What a picture looks like: short codes from an image network, searched by Hamming distance."""
