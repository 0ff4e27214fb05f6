"""Tables as people save them, and the numbers in them."""
