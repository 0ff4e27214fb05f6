"""The field's data: xlsa17, Numberbatch and the built-in digits."""
