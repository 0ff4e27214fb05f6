"""Speed, memory and scale, measured through the real `dvc`."""
