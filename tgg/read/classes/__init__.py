"""What a table says of classes: attributes, texts and vectors."""
