"""What a photo pack says about its items: text, labels, pictures and places. It is a layer over the photo engine."""
