"""One HTTP exchange and the manners and guards around it."""
