"""What is made from a saved site: the folder, `serve`, exports, and checks and comparisons."""
