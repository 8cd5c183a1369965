"""What setup.py derives from protos/."""
