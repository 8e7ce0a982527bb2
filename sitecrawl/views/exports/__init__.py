"""A saved site for others: a folder to host, a WACZ archive or a ZIM file."""
