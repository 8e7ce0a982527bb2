"""What is known of single products: bundlers, server software and bot filters."""
