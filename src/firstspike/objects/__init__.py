"""From a mask to objects and their measurements. All of this is ordinary arithmetic."""
