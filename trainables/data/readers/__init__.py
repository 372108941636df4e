"""One reader for each layout of images and labels, and the parts that they share."""
