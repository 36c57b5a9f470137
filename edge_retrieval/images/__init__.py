"""A file, bytes or an array becomes pixels as a viewer shows them, and the metadata that came with them."""

from edge_retrieval.images.opening import MAX_PIXELS, Source, open_picture
from edge_retrieval.images.picture import Picture
from edge_retrieval.images.raster import Raster

__all__ = ["MAX_PIXELS", "Picture", "Raster", "Source", "open_picture"]
