"""savesite's work: storing what a crawl fetches, and ending a run."""
