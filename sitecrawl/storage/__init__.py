"""The only code that touches `.sitecrawl/`: the manifest, its migrations, and the stored bodies."""
