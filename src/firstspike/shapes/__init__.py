"""The pieces of a mask: finding them, parting them and gauging their size. This is ordinary arithmetic."""
