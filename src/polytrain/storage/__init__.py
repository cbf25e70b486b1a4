"""Files on disk: written atomically, and read without running any code from them."""
