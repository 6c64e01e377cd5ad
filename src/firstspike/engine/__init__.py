"""The one pipeline that makes masks: calibrate a model once, then predict block by block."""
