"""What turns evidence into answers. `head.py` is the interface, and `choice.py` picks one."""
