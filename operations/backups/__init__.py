"""One file that holds a whole installation, whichever database it came from."""
