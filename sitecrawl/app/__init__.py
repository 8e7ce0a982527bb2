"""`ui`: the product in a browser.

The app is a thin layer. It starts the same commands that a terminal would, as child processes, and reads the
manifests. All that it knows is on disk, so a save outlives it, and one that a terminal started shows in it.
"""
