"""Building and growing a classifier of several labels a row, in closed form."""
