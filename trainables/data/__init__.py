"""Reading, cutting, corrupting and augmenting images."""
