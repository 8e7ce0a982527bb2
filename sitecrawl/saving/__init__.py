"""What savesite does with a crawl: capturing its answers, and accepting or refusing the run."""
