"""What goes into an imported pack. It uses only the standard library, of Python 3.9 or later."""
