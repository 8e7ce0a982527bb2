"""`import`: captures from web archives and from the folders of other copiers, with no network."""
