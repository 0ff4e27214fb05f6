"""`tgg count`: how much there is of each class, in rows that the model has classified."""
