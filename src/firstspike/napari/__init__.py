"""The napari plugin: a widget with a live preview, a Labels layer and a table of objects."""
