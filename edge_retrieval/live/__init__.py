"""Pictures that keep coming: from a camera, a video or a folder."""
