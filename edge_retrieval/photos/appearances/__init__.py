"""Every place where something appears, in a collection of photos and films."""
