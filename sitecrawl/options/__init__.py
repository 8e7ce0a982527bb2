"""Where the values of arguments come from: text, a config file, or the path of a folder."""
