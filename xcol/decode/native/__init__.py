"""The hot loops: typed Python that setup.py compiles into `xcol.decode._native`.

These modules are never imported themselves. Loops run without the GIL, on C structs.
"""
